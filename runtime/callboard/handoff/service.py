"""Finds chains, measures health, and saves briefs as files once their handoff is committed."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from callboard.agents.conversations import transcript
from callboard.agents.conversations.context import BYTES_A_TOKEN, Context
from callboard.agents.conversations.events import (
    CountIgnored,
    SelfCompacted,
    Spent,
    TranscriptPruned,
    WindowReported,
)
from callboard.agents.conversations.service import Conversations, HandoffState
from callboard.agents.conversations.state import Conversation
from callboard.handoff.events import (
    BriefSaved,
    ChainOpened,
    Compacted,
    Configured,
    Dismissed,
    Forgotten,
    HandedOff,
    Logged,
    Proposed,
    Wanted,
    WindowFound,
)
from callboard.handoff.settings import USUAL_WINDOW, HandoffSettings
from callboard.handoff.state import Chain, gauges, level_of
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.files import make_folder, write_private
from callboard.kernel.scopes import off_loop
from callboard.kernel.text import encodable
from callboard.sessions.state import with_ancestors

UNKNOWN_WINDOW = "set it with --context-window, or with session.configure_handoff(window=...)"


@frozen
class Health:
    session: str
    """The id of the session at the head."""
    level: Literal["ok", "warning", "danger", "unknown"]
    tokens: int
    """The provider's last count, and an estimate of what has been added since."""
    window: int | None
    fill: float | None
    size: int
    """Bytes of transcript."""
    compactions: int
    handoffs: int
    turns_left: int | None
    """Until the next compaction or handoff, at the recent rate of growth."""
    text: str


class Handoffs(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._ids: dict[str, str | None] = {}
        self.sleepers: dict[str, object] = {}
        """For each lineage, the one request that may wake its host."""
        core.subscribe(HandedOff, lambda event: self._save_briefs(event.id))
        core.subscribe(Spent, self._on_spent)
        core.subscribe(WindowReported, self._on_window)
        core.subscribe(SelfCompacted, self._on_compacted)
        core.subscribe(TranscriptPruned, self._on_pruned)
        conversations = core.service(Conversations)
        conversations.handoff_state = self.state
        for change in (Wanted, Proposed, Dismissed):
            core.subscribe(change, lambda e: conversations.wake(self._lineage_of(e.id)))
        # Settings are inherited.
        core.subscribe(Configured, lambda e: conversations.wake_within(self._lineage_of(e.id)))

    def _lineage_of(self, chain: str) -> str:
        return self.core.entities.get(Chain, chain).lineage

    def recover(self) -> None:
        for chain in self.core.entities.live(Chain):
            self._save_briefs(chain.id)

    def peek(self, name: str) -> Chain:
        """An empty one, with no id, for a lineage of which nothing has been recorded."""
        if name not in self._ids:
            found = self.core.entities.keyed(Chain, name, [name]).get(name)
            self._ids[name] = found.id if found else None
        id = self._ids[name]
        return self.core.entities.get(Chain, id) if id else Chain("", name)

    def open(self, name: str) -> Chain:
        if not self.peek(name).id:
            self._ids[name] = id = self.core.entities.new_id(Chain)
            self.core.emit(ChainOpened(id, name))
        return self.peek(name)

    def log(self, name: str, what: str, reason: str) -> None:
        self.core.emit(Logged(self.open(name).id, what, " ".join(reason.split())[:300]))

    def settings(self, name: str) -> HandoffSettings:
        """Those that apply: as chosen, and with the model's window if none was."""
        chosen, window = self.chosen(name), self.peek(name).model_window
        return replace(chosen, window=window) if window and not chosen.window else chosen

    def window(self, name: str) -> int:
        """To size a brief by."""
        return self.settings(name).window or USUAL_WINDOW

    def chosen(self, name: str) -> HandoffSettings:
        own = self.peek(name).own
        return replace(self.inherited(name), **own) if own else self.inherited(name)

    def inherited(self, name: str) -> HandoffSettings:
        """Each setting as the nearest session above has chosen it. Overrides do not pass down."""
        above = (self.peek(each).own for each in with_ancestors(name)[:-1])
        chosen = {setting: value for own in above for setting, value in own.items()}
        chosen.pop("successor", None)
        return replace(_DEFAULTS, **chosen) if chosen else _DEFAULTS

    def choose(self, name: str, own: dict[str, Any], lifted: Iterable[str] = ()) -> HandoffSettings:
        """Make `own` the settings that a session does not inherit. They have been checked."""
        chain, settings = self.peek(name), replace(self.inherited(name), **own)
        lifted = tuple(part for part in lifted if getattr(chain.overrides, part) is not None)
        if lifted or own != chain.own:
            self.core.emit(Configured(self.open(name).id, settings, tuple(own), lifted))
        return settings

    def tools_of(self, conversation: Conversation) -> tuple[str, ...] | None:
        """All that its agent has before any override. None until an agent has been seen whole."""
        chain, recorded = self.peek(conversation.lineage), conversation.settings.tools
        if not chain.was_narrowed:
            return recorded
        return chain.whole_tools and tuple(dict.fromkeys(chain.whole_tools + (recorded or ())))

    def state(self, conversation: Conversation) -> HandoffState:
        chain = self.peek(conversation.lineage)
        proposal = chain.proposal
        is_asking = proposal and self.settings(chain.lineage).asking == "confirm"
        return HandoffState(
            retiring=conversation.session if chain.wanted else None,
            proposal=chain.proposal_seq,
            deadline=proposal.deadline if proposal and is_asking else None,
        )

    def note_window(self, name: str, window: int | None) -> None:
        if self.peek(name).model_window != window:
            self.core.emit(WindowFound(self.open(name).id, window))

    def _on_window(self, event: WindowReported) -> None:
        self.note_window(self.core.entities.get(Conversation, event.id).lineage, event.tokens)

    def _on_compacted(self, event: SelfCompacted) -> None:
        conversation = self.core.entities.get(Conversation, event.id)
        chain, shed = self.open(conversation.lineage), conversation.context.tokens()
        self.core.emit(Compacted(chain.id, chain.cut, chain.trimmed, shed_tokens=shed))
        self.log(chain.lineage, "compacted", "by the agent itself")

    def _on_spent(self, event: Spent) -> None:
        if event.usage.input_tokens and not event.aside:
            self.check_count(self.core.entities.get(Conversation, event.id))

    def check_count(self, conversation: Conversation) -> None:
        """A context has just been counted. One impossible count must not cost a compaction."""
        window, context = self.settings(conversation.lineage).window, conversation.context
        if window and context.is_impossible(window):
            self.core.emit(CountIgnored(conversation.id))
            self.log(conversation.lineage, "ignored", ignored_count(context))

    def health(self, conversation: Conversation, overhead: int = 0) -> Health:
        chain, settings = self.peek(conversation.lineage), self.settings(conversation.lineage)
        context = conversation.context
        tokens, window = context.tokens(overhead), settings.window
        watched = gauges(settings, tokens, context.size, chain.compactions)
        shares, turns_left = [gauge.share for gauge in watched], None
        if window:
            fills = (gauge.limit for gauge in watched if gauge.trigger == "fill")
            line = min([window * settings.compact_percent / 100, *fills])
            shares.append(tokens / line)
            bytes_left = (g.limit - g.amount for g in watched if g.trigger == "bytes")
            room = min([line - tokens, *(each / BYTES_A_TOKEN for each in bytes_left)])
            turns_left = int(room / context.growth) if context.growth else None
        if max(shares, default=0) >= 1:
            turns_left = 0
        return Health(
            conversation.session,
            level_of(shares, known=bool(window)),
            tokens,
            window,
            tokens / window if window else None,
            context.size,
            chain.compactions,
            len(chain.links),
            turns_left,
            _in_words(tokens, window, context, chain.compactions, turns_left),
        )

    def brief(self, name: str, session: str) -> str:
        """A successor's first message."""
        if not any(link.session == session for link in self.peek(name).links):
            raise NotFoundError(f"{session} did not begin with a handoff, so it has no brief.")
        conversation = self.core.service(Conversations).peek(name)
        for first in transcript.read(self.core, conversation.as_of(session), 0, 1):
            if first.added.message.sender == "handoff":
                return first.added.message.text
        raise NotFoundError(f"The brief of {session} has been pruned.")

    def _save_briefs(self, id: str) -> None:
        chain = self.core.entities.get(Chain, id)
        for session in chain.unsaved[-1:] if self.core.saved_seq < chain.seq else chain.unsaved:
            save = partial(self._save, chain.lineage, session)
            self.core.after_commit(partial(self.core.supervisor.start, f"brief of {session}", save))

    async def _save(self, name: str, session: str) -> None:
        path, trouble = None, ""
        try:
            text, given = self.brief(name, session), self.settings(name).folder
            folder = Path(given) if given else self.core.store.folder("briefs")
            # Ids repeat between stores, which may share a folder.
            at = next(link.at for link in self.peek(name).links if link.session == session)
            stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(at))
            target = folder / f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:80]}-{stamp}-{session}.md"
            await off_loop(partial(_write, target, text), writes=True)
            path = encodable(str(target))
        except (OSError, CallboardError) as error:
            trouble = ascii(str(error))[1:-1]
        with self.core.step():
            self.core.emit(BriefSaved(self.open(name).id, session, path))
            if trouble:
                self.log(
                    name, "failed", f"the brief is in the store, but no file was saved: {trouble}"
                )

    def _on_pruned(self, event: TranscriptPruned) -> None:
        if (chain := self.peek(self.core.entities.get(Conversation, event.id).lineage)).id:
            self.core.emit(Forgotten(chain.id))

    def protect(self, sweep: Sweep) -> None:
        for chain in self.core.entities.scan(Chain, self.core.every(Chain)):
            sweep.doomed.difference_update((chain.summary, chain.narrative))


_DEFAULTS = HandoffSettings()


def _in_words(
    tokens: int, window: int | None, context: Context, compactions: int, turns_left: int | None
) -> str:
    if window:
        parts = [f"context {tokens / window:.0%} of {window:,} tokens"]
    else:
        parts = [f"context {tokens:,} tokens, of an unknown window ({UNKNOWN_WINDOW})"]
    parts.append(f"transcript {context.size / 1000:,.0f} kB")
    if compactions:
        parts.append(f"{compactions} compaction{'s' * (compactions > 1)}")
    if turns_left is not None:
        parts.append(f"about {turns_left:,} turn{'s' * (turns_left != 1)} left")
    if context.is_ignored:
        parts.append(ignored_count(context))
    return "; ".join(parts)


def ignored_count(context: Context) -> str:
    return f"an impossible count of {context.reported[1]:,} tokens, over the window, was ignored"


def _write(path: Path, text: str) -> None:
    make_folder(path.parent)
    write_private(path, f"{text}\n".encode())
