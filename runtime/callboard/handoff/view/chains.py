"""The view of a lineage's chain of sessions: how each filled, why each ended, and the settings."""

from itertools import groupby
from typing import get_args, get_type_hints

from attrs import frozen

from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Permissions
from callboard.agents.view.nodes import transcript_address
from callboard.handoff.changing import configure
from callboard.handoff.ops import unchanged_since
from callboard.handoff.service import Handoffs
from callboard.handoff.settings import HandoffSettings
from callboard.handoff.state import Chain, LogLine
from callboard.handoff.typed import as_text, by_name, from_text
from callboard.handoff.view.health import ContextRow, context_row
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import figure
from callboard.page.nodes import Node
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import with_ancestors
from callboard.sessions.view.nodes import session_nodes

_MOST_SESSIONS = 200
_TYPES = get_type_hints(HandoffSettings)
_FORM = {
    "policy": ("Policy", "replace hands off, native compacts, hybrid does both"),
    "asking": ("Asking", "confirm waits for you, notify only advises, auto goes ahead"),
    "window": ("Window", "tokens; none for the model's"),
    "compact_percent": ("Compact at", "% of the window"),
    "max_bytes": ("Hand off at size", "bytes of transcript, under hybrid"),
    "max_compactions": ("Hand off after", "compactions, under hybrid; none for no limit"),
    "confirm_timeout_s": ("Wait for an answer", "seconds"),
    "rearm_percent": ("Ask again after", "% of growth"),
    "turns": ("Narrative covers", "requests, or all"),
    "max_input_chars": ("Narrative reads", "characters at most"),
    "max_summary_tokens": ("Narrative writes", "tokens at most"),
    "summary_timeout_s": ("Narrative takes", "seconds at most"),
    "summary_effort": ("Narrative effort", "as the model names it; none for the session's"),
    "drain_s": ("Drain subagents for", "seconds"),
    "plan_first": ("Plan first", "a successor says its plan before it acts"),
    "save_briefs": ("Save briefs", "as Markdown files"),
    "folder": ("Folder for briefs", "an absolute path; none for the store"),
    "successor.model": ("Successor's model", "at the agent's endpoint, or acp:NAME"),
    "successor.effort": ("Successor's effort", "as the model names it"),
    "successor.permissions": ("Successor's permissions", "never more than the agent has"),
    "successor.tools": ("Successor's tools", "names, with commas between"),
    "successor.cwd": ("Successor's folder", "an absolute path"),
}


@frozen
class Member:
    node: Node
    """Labelled with the session's id. Its detail says why it was retired."""
    messages: int
    has_brief: bool
    path: str | None


@frozen
class Stretch:
    session: str
    points: list[tuple[int, int]]
    """Turn and tokens."""


@frozen
class Plot:
    stretches: list[Stretch]
    handoffs: list[float]
    """Each lies between two turns."""
    turns: int
    peak: int
    window: int | None
    compaction: int | None


@frozen
class Control:
    name: str
    label: str
    hint: str
    value: str | bool
    choices: list[str]
    note: str
    """Whose choice it is, if that is not plain; or which override is in force."""
    resettable: bool


@frozen
class ChainView:
    node: Node
    context: ContextRow
    members: list[Member]
    """From the oldest that is shown to the head."""
    earlier_members: int
    plot: Plot | None
    log: list[LogLine]
    """The newest first."""
    controls: list[Control]
    revision: int


@operation("page.chain")
async def view_chain(core: Core, *, session: SessionName) -> ChainView:
    """A lineage's sessions, the fill of each, its decisions and its handoff settings."""
    await core.committed()
    lineage, handoffs = core.service(Sessions).get(session), core.service(Handoffs)
    conversation = core.service(Conversations).peek(lineage.name)
    chain = handoffs.peek(lineage.name)
    values = by_name(handoffs.chosen(lineage.name), chain.overrides)
    members = _members(conversation, chain, lineage.created_at)
    return ChainView(
        session_nodes(core, [lineage])[0],
        context_row(core, conversation),
        members[-_MOST_SESSIONS:],
        len(members[:-_MOST_SESSIONS]),
        _plot(conversation, chain, handoffs.settings(lineage.name)),
        chain.log[::-1],
        [_control(handoffs, chain, name, values[name]) for name in _FORM],
        chain.revision,
    )


@operation("page.chain_setting")
def change_setting(
    core: Core, *, session: SessionName, name: Name, value: str | bool, revision: int
) -> HandoffSettings:
    """Save one control of a chain's form, unless the settings have left `revision`.

    Args:
        value: As `callboard handoff --set` takes it. An empty one resets the setting.
    """
    changes, reset = from_text({name: as_text(value)})
    labels = {name: label for name, (label, _) in _FORM.items()}
    return configure(core, unchanged_since(core, session, revision), changes, reset, labels)


def _members(conversation: Conversation, chain: Chain, created_at: float) -> list[Member]:
    members = []
    for began, ended in zip([None, *chain.links], [*chain.links, None], strict=True):
        id, at = ended.predecessor if ended else conversation.session, (began and began.at)
        if ended:
            address = transcript_address(conversation.lineage, id)
            node = Node(address, id, "retired", ended.reason, at or created_at)
        else:
            node = Node(f"agent:{conversation.lineage}", id, "head", at=at or created_at)
        length = conversation.as_of(id).length
        members.append(Member(node, length, bool(began and length), began.path if began else None))
    return members


def _plot(conversation: Conversation, chain: Chain, settings: HandoffSettings) -> Plot | None:
    if not (fills := conversation.memory.fills):
        return None
    stretches = [
        Stretch(session, [(turn, tokens) for turn, _, tokens in points])
        for session, points in groupby(fills, key=lambda point: point[1])
    ]
    ends, last, marks = {each.session: each.points[-1][0] for each in stretches}, 0, []
    for link in chain.links:
        last = ends.get(link.predecessor, last)
        marks.append(last + 0.5)
    window, peak = settings.window, max(tokens for _, _, tokens in fills)
    compaction = window and window * settings.compact_percent // 100
    return Plot(stretches, marks[-_MOST_SESSIONS:], fills[-1][0], peak, window, compaction)


def _control(handoffs: Handoffs, chain: Chain, name: str, value: object) -> Control:
    choices = [each for each in get_args(_TYPES.get(name)) if isinstance(each, str)]
    if name == "successor.permissions":
        choices = ["", *get_args(Permissions)]
    if part := name.partition(".")[2]:
        in_force, is_own = getattr(chain.overrides, part), value is not None
        note = "from the next handoff" if is_own else ""
        if in_force is not None:
            note = f"in force: {as_text(in_force, ', ')}"
    else:
        above = (each for each in with_ancestors(chain.lineage) if name in handoffs.peek(each).own)
        chooser, is_own = max(above, key=len, default=None), name in chain.own
        note = f"from {chooser}" if chooser and not is_own else ""
    shown = "" if part and not is_own else _shown(value)
    return Control(name, *_FORM[name], shown, choices, note, is_own)


def _shown(value: object) -> str | bool:
    if isinstance(value, bool):
        return value
    return figure(value) if isinstance(value, int | float) else as_text(value, ", ")
