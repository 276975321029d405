from datetime import datetime
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.accounts.events import LimitLifted, LimitReached
from callboard.agents.accounts.service import Accounts
from callboard.agents.accounts.state import Account, next_limit
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.events import Paused, Unpaused
from callboard.agents.conversations.leases import Reason
from callboard.agents.conversations.service import Conversations
from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden, brief
from callboard.sessions.ops import SessionName


@frozen
class UsageLimit:
    """No session of the store prompts a model on `account` before the time `until`."""

    account: str
    until: float
    reason: str
    """In the vendor's words."""


def local_time(at: float) -> str:
    return f"{datetime.fromtimestamp(at).astimezone():%Y-%m-%d %H:%M:%S %Z}"


@operation("account.reach_limit")
def reach_limit(
    core: Core,
    *,
    account: Name,
    reason: Reason,
    reset_s: Annotated[float, Field(gt=0)] | None = None,
    hidden: Hidden = None,
) -> None:
    """Record that an account is at its usage limit.

    Args:
        reset_s: How long that lasts, if the vendor has said.
    """
    known = core.service(Accounts).find(account)
    until, in_a_row = next_limit(known.limit if known else None, core.now, reset_s)
    id = known.id if known else core.entities.new_id(Account)
    core.emit(LimitReached(id, account, brief(reason, 300), until, in_a_row))


@operation("account.limit", reads=True)
def is_limited(core: Core, *, account: Name) -> bool:
    """Whether an account is at its usage limit."""
    return core.service(Accounts).limit_on(account) is not None


@operation("account.choose", repeatable=True)
def choose_account(
    core: Core,
    *,
    session: SessionName,
    accounts: Annotated[list[Name | None], Field(min_length=1, max_length=100)],
) -> int | None:
    """The place of the first account that can be used. With none, it pauses until one can."""
    limits = list[LimitReached]()
    for place, account in enumerate(accounts):
        if (limit := core.service(Accounts).limit_on(account)) is None:
            return place
        limits.append(limit)
    first = min(limits, key=lambda each: each.until)
    why = f"{first.name} is at its usage limit until {local_time(first.until)}: {first.reason}"
    names = tuple(each.name for each in limits)
    core.emit(Paused(core.service(Conversations).open(session).id, why, first.until, names))
    core.service(Budgets).free(session)
    return None


@method("Runtime.usage_limits")
@operation("account.limits", reads=True)
def list_limits(core: Core) -> list[UsageLimit]:
    """The accounts that are at their usage limits."""
    limits = core.service(Accounts).limits()
    return [UsageLimit(each.name, each.until, each.reason) for each in limits]


@method("Runtime.lift_usage_limit")
@operation("account.lift_limit")
def lift_limit(core: Core, account: Name) -> list[str]:
    """End a usage limit before its time, and return the sessions that it had paused, which go on.

    Args:
        account: Its name, such as `acp:claude`.

    Raises:
        NotFoundError: It is not at its limit.
    """
    accounts = core.service(Accounts)
    if (limit := accounts.limit_on(account)) is None:
        known = ", ".join(each.name for each in accounts.limits()) or "none"
        raise NotFoundError(f"{account!r} is not at a usage limit. Those that are: {known}.")
    core.emit(LimitLifted(limit.id))
    conversations = core.service(Conversations).all()
    paused = [each for each in conversations if each.pause and account in each.pause.accounts]
    for each in paused:
        core.emit(Unpaused(each.id))
    return [each.lineage for each in paused]
