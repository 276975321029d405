"""Looking at a chain, and changing its settings."""

from copy import copy
from typing import Annotated, Any

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.values import Settings
from callboard.handoff.changing import configure
from callboard.handoff.service import Handoffs, Health
from callboard.handoff.settings import HandoffSettings
from callboard.handoff.state import LogLine, Succession
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions


@method("Session.health")
@operation("handoff.health", reads=True)
def get_health(core: Core, *, session: SessionName) -> Health:
    """How full a session's context is, from the usage that has been recorded."""
    return core.service(Handoffs).health(core.service(Conversations).peek(session))


@frozen
class ChainInfo:
    sessions: list[str]
    """From the first to the head."""
    links: list[Succession]
    settings: HandoffSettings
    revision: int
    question: str | None
    """Why a handoff is proposed, if one is waiting for a person's answer."""
    wanted: bool
    log: list[LogLine]
    fills: list[tuple[int, str, int]]
    """Turn, session and tokens, across the chain."""
    overrides: Settings
    """What handoffs have changed for the session at the head."""


@method("Session.chain")
@operation("handoff.chain", reads=True)
def get_chain(core: Core, *, session: SessionName) -> ChainInfo:
    """A lineage's sessions, with its settings and the log of its decisions."""
    conversation, handoffs = core.service(Conversations).peek(session), core.service(Handoffs)
    chain = handoffs.peek(session)
    proposal = chain.open_proposal(core.now)
    return ChainInfo(
        sessions=[*(link.predecessor for link in chain.links), conversation.session],
        links=list(map(copy, chain.links)),
        settings=handoffs.chosen(session),
        revision=chain.revision,
        question=proposal.reason if proposal else None,
        wanted=chain.wanted is not None,
        log=list(chain.log),
        fills=list(conversation.memory.fills),
        overrides=chain.overrides,
    )


@operation("handoff.brief", reads=True)
def get_brief(core: Core, *, session: SessionName, id: Name, hidden: Hidden = None) -> str:
    """The brief that the session `id` began with."""
    return secrets.blank(core.service(Handoffs).brief(session, id))


@operation("handoff.configure")
def configure_handoff(
    core: Core,
    *,
    session: SessionName,
    changes: dict[str, Any] = {},
    reset: Annotated[list[Name], Field(max_length=100)] = [],
    revision: int | None = None,
) -> HandoffSettings:
    """Change some settings, for a session and those below it. They apply from the next step.

    Args:
        reset: Settings to inherit again, and overrides to lift, such as `successor.tools`.
        revision: If given, refuse unless the settings are still at it.
    """
    return configure(core, unchanged_since(core, session, revision), changes, reset)


def unchanged_since(core: Core, session: str, revision: int | None) -> str:
    """The lineage's name, unless its settings have left `revision`."""
    name = core.service(Sessions).get(session).name
    if revision not in (None, core.service(Handoffs).peek(name).revision):
        raise StaleError(
            "These settings have been changed elsewhere. Nothing was saved; look at them again."
        )
    return name
