"""What an agent's reports mean for its context, its budgets and its cost.

An agent reports the size of its context, and not what it has spent. But each model request reads
the whole context, so it is charged at that size, in time for a budget to stop a long turn. Any
total that comes at the turn's end then makes up the shortfall.
"""

from attrs import frozen

from callboard.acp.events import Compaction, CompactionHeard, Fill, Filled
from callboard.acp.state import AcpSession
from callboard.agents.conversations import transcript
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.events import Measured
from callboard.agents.conversations.reports import note_context
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Prices, Usage
from callboard.handoff.service import Handoffs
from callboard.kernel.core import Core

_COMPACTED = 2 / 3
"""From an agent that announces no compactions, a context that shrinks to this share shows one."""


@frozen
class Meter:
    """For one step. With `prices`, those give the cost, in place of the agent's own figure."""

    core: Core
    known: AcpSession
    conversation: Conversation
    prices: Prices | None

    def note_fill(self, fill: Fill) -> None:
        known, before = self.known, self.known.fill or Fill(0)
        has_shrunk = 0 < fill.used <= before.used * _COMPACTED
        self._note(window=fill.size, compacted=has_shrunk and known.compaction is None)
        usage = self._usage_of(fill, before)
        total = before.cost if fill.cost is None else fill.cost
        length = self.conversation.length if fill.used else known.filled_at
        latest = Fill(fill.used or before.used, fill.size, total)
        self.core.emit(Filled(known.id, latest, length, known.charged + usage))
        self._spend(usage, _growth(before.cost or 0, fill.cost))
        if fill.used and (usage.total or fill.used != before.used):
            measured = Measured(self.conversation.id, fill.used)
            self.core.service(Handoffs).check_count(self.core.emit(measured))

    def note_total(self, total: Usage) -> None:
        """`total` is what the agent says that the whole turn has used."""
        charged = self.known.charged
        short = max(0, total.total - charged.total)
        uncharged_output = max(0, total.output_tokens - charged.output_tokens)
        output = min(short, uncharged_output)
        self._spend(Usage(short - output, output, total.cached_tokens, total.cache_write_tokens))
        # The rest came within counts of the context, and so was charged at the price of input.
        if self.prices and (rest := uncharged_output - output):
            more = self.prices.of(Usage(output_tokens=rest)) - self.prices.of(Usage(rest))
            self.core.service(Budgets).spend(self.conversation, Usage(), more, aside=True)

    def note_compaction(self, compaction: Compaction) -> None:
        if compaction != self.known.compaction:
            self.core.emit(CompactionHeard(self.known.id, compaction))
            self._note(compacted=compaction.is_done)

    def _usage_of(self, fill: Fill, before: Fill) -> Usage:
        """A prompt or a result leads to a new request. Without one, the same reply has grown.

        What a compaction has left is only a part of the next request, whose rest is input too.
        """
        if not fill.used:
            return Usage()
        since = transcript.read(self.core, self.conversation, self.known.filled_at)
        results = sum(each.added.message.role == "tool" for each in since)
        if fill.is_late:
            return Usage(fill.used + results * ((before.used or fill.used) + fill.used) // 2)
        if results or not self.known.charged.total or fill.used < before.used:
            return Usage(fill.used)
        growth = fill.used - before.used
        return Usage(growth) if self.known.has_fallen else Usage(output_tokens=growth)

    def _spend(self, usage: Usage, cost: float | None = None) -> None:
        if usage != Usage() or cost:
            cost = self.prices.of(usage) if self.prices else cost
            self.core.service(Budgets).spend(self.conversation, usage, cost, aside=True)

    def _note(self, *, window: int | None = None, compacted: bool) -> None:
        session = self.known.lineage
        note_context.function(self.core, session=session, window=window, compacted=compacted)


def _growth(before: float, total: float | None) -> float | None:
    """A running total that has fallen has begun again, with a new process."""
    if total is None:
        return None
    return total - before if total >= before else total
