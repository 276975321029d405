from collections.abc import Iterable
from typing import Any, TypedDict

from callboard.client.client import Client, TrioClient
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Request
from callboard.waits import ops
from callboard.waits.conditions import Target, condition
from callboard.waits.events import Mode
from callboard.waits.ops import Outcome, await_wait, cancel_wait, get_wait


class WaitOptions(TypedDict, total=False):
    count: int | None
    """Fire when this many have settled."""
    successes: bool
    """Count only those that succeed."""
    fail_fast: bool
    """Fire at the first failure."""
    timeout: float | None
    """Seconds until the wait ends by itself. What it waits on goes on."""
    key: str | None
    """Give a resumed run the same outcome again, even if the broken-off run had received it."""


class Wait:
    """A durable wait. It fires once, whether or not anyone is listening."""

    def __init__(self, client: Client, id: str) -> None:
        self.id = id
        self._client = client

    def __repr__(self) -> str:
        return f"<Wait {self.id}>"

    async def info(self) -> Outcome:
        """The wait as it stands. Looking does not resume it."""
        return await self._client.call(get_wait(wait=self.id))

    async def outcome(self) -> Outcome:
        """Wait until it has ended, and mark it resumed. Cancelling this call leaves it waiting."""
        return await self._client.call(await_wait(wait=self.id))

    async def cancel(self) -> None:
        """Call it off. What it waited on goes on. Safe to call twice."""
        await self._client.call(cancel_wait(wait=self.id))


async def create_wait(
    client: Client,
    session: str,
    targets: Iterable[Target | Iterable[Target]],
    mode: Mode,
    options: WaitOptions,
    *,
    detach: bool = False,
) -> Wait:
    run = None if detach else await client.open_run()
    return Wait(client, await client.call(_request(session, targets, mode, options, run)))


async def wait_for(
    client: Client,
    session: str,
    targets: Iterable[Target | Iterable[Target]],
    mode: Mode,
    options: WaitOptions,
) -> Outcome:
    """A wait that ends with this call, unless another caller has joined it."""
    request = _request(session, targets, mode, options, await client.open_run())
    return await client.on_trio(_see_through, request)


async def _see_through(client: TrioClient, request: Request[str]) -> Outcome:
    id = await client.call_through(request)
    try:
        return await client.call(await_wait(wait=id))
    except BaseException:
        await client.clean_up(cancel_wait(wait=id, unless_shared=True))
        raise


def _request(
    session: str,
    targets: Iterable[Target | Iterable[Target]],
    mode: Mode,
    options: WaitOptions,
    run: str | None,
) -> Request[str]:
    if unknown := options.keys() - WaitOptions.__annotations__.keys():
        raise InvalidInputError(
            f"{min(unknown)!r} is not an option of a wait. The options are: mode, "
            f"{', '.join(WaitOptions.__annotations__)}."
        )
    rule: dict[str, Any] = dict(options)
    timeout, key = rule.pop("timeout", None), rule.pop("key", None)
    question = condition(targets, mode, **rule)
    return ops.create_wait(session=session, condition=question, timeout=timeout, key=key, run=run)
