"""What each tree has spent. A model call reserves its tokens first, so none can overspend."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import trio
from attrs import Factory, define

from callboard.agents.conversations.events import ConversationOpened, Released, Spent
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Budget, Usage
from callboard.kernel.core import Core
from callboard.kernel.errors import BudgetError
from callboard.kernel.feature import Service
from callboard.sessions.events import RunEnded
from callboard.sessions.state import is_within, parent_of, with_ancestors

_LEAST_OUTPUT = 16


@define
class Tree:
    usage: Usage = Factory(Usage)
    cost: float | None = None
    subagents: int = 0

    def add(self, usage: Usage, cost: float | None) -> None:
        self.usage += usage
        self.cost = self.cost if cost is None else (self.cost or 0) + cost


class Budgets(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._conversations = core.service(Conversations)
        self._reserved: dict[str, int] = {}
        self._freed = trio.lowlevel.ParkingLot()
        core.subscribe(Released, lambda e: self.free(core.entities.get(Conversation, e.id).lineage))
        core.subscribe(RunEnded, lambda _: self._freed.unpark_all())

    @cached_property
    def trees(self) -> defaultdict[str, Tree]:
        trees = defaultdict[str, Tree](Tree)
        for each in self._conversations.all():
            for name in with_ancestors(each.lineage):
                trees[name].add(each.usage, each.cost)
                trees[name].subagents += bool(each.commission) and name != each.lineage
        return trees

    def recount(self) -> None:
        """Conversations are being pruned, and what they spent has passed to their parents."""
        self.core.after_commit(lambda: vars(self).pop("trees", None))

    def over(self, name: str) -> Iterator[tuple[str, Budget]]:
        """Every budget that binds a lineage, from the top down."""
        for ancestor in with_ancestors(name):
            if (found := self._conversations.find(ancestor)) and found.budget:
                yield ancestor, found.budget

    def is_spent(self, name: str) -> bool:
        return any(
            budget.tokens is not None and self.trees[top].usage.total >= budget.tokens
            for top, budget in self.over(name)
        )

    def spend(
        self, conversation: Conversation, usage: Usage, cost: float | None, *, aside: bool
    ) -> None:
        for name in with_ancestors(conversation.lineage) if "trees" in vars(self) else ():
            self.trees[name].add(usage, cost)
        self.core.emit(Spent(conversation.id, usage, cost, aside))
        self.free(conversation.lineage)

    def check_subagent(self, name: str) -> None:
        parent = parent_of(name)
        for top, budget in list(self.over(parent)) or [(parent, Budget())]:
            if name.count("/") - top.count("/") > budget.depth:
                raise BudgetError(
                    f"Subagents of {top} nest at most {budget.depth} deep. Do this work yourself."
                )
            if self.trees[top].subagents >= budget.subagents:
                raise BudgetError(
                    f"{top} has used all its {budget.subagents:,} subagents. "
                    "Do this work yourself, or have the budget raised."
                )
            if budget.tokens is not None and self.trees[top].usage.total >= budget.tokens:
                raise self._exhausted(top, budget.tokens)

    def open_subagent(self, opened: ConversationOpened) -> Conversation:
        for name in with_ancestors(opened.lineage)[:-1]:
            self.trees[name].subagents += 1
        conversation: Conversation = self.core.emit(opened)
        return conversation

    async def reserve(self, name: str, prompt: int, output: int) -> int:
        """Returns how many tokens of output the call may ask for."""
        self.free(name)
        while True:
            room, wanted = output, output
            for top, budget in self.over(name):
                if budget.tokens is None:
                    continue
                left = budget.tokens - self.trees[top].usage.total - prompt
                if left < min(_LEAST_OUTPUT, output):
                    raise self._exhausted(top, budget.tokens)
                wanted, room = min(wanted, left), min(room, left - self._reserved_under(top))
            if room >= wanted:
                self._reserved[name] = prompt + wanted
                return wanted
            await self._freed.park()  # Calls in flight will mostly use less than they reserved.

    def free(self, name: str) -> None:
        if self._reserved.pop(name, None) is not None:
            self._freed.unpark_all()

    def _reserved_under(self, top: str) -> int:
        mine = ((n, tokens) for n, tokens in self._reserved.items() if is_within(n, top))
        return sum(t for n, t in mine if self._conversations.is_driven(self._conversations.peek(n)))

    def _exhausted(self, top: str, tokens: int) -> BudgetError:
        return BudgetError(
            f"{top} has spent {self.trees[top].usage.total:,} of its budget of {tokens:,} tokens, "
            "which leaves too few for the next call. Raise the budget to go on."
        )
