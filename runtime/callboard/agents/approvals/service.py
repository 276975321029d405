import math
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from callboard.agents.approvals.events import ApprovalAsked, ApprovalDecided
from callboard.agents.approvals.state import Approval
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.sessions.events import LineageCancelled
from callboard.sessions.state import is_within
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.service import Waits
from callboard.waits.state import Wait

_RELOAD_S = 3.0
"""How long a page still counts as open once it has gone, since it may be reloading."""


class Approvals(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._ids = dict.fromkeys(each.id for each in core.entities.live(Approval))
        self._pages, self._page_seen_at = 0, -math.inf
        core.subscribe(ApprovalAsked, lambda event: self._ids.setdefault(event.id))
        core.service(Waits).kinds[Approval.kind] = ApprovalLeaf(core)
        core.subscribe(LineageCancelled, self._on_cancel)

    def live(self) -> list[Approval]:
        """Those that are pending, or allowed and not yet used."""
        self._ids = dict.fromkeys(filter(self.core.entities.is_live, self._ids))
        return list(self.core.entities.all(Approval, list(self._ids)))

    def of(self, lineage: str) -> list[Approval]:
        return [each for each in self.live() if each.asked.lineage == lineage]

    def pending_in(self, lineage: str) -> list[Approval]:
        return [each for each in self.of(lineage) if each.status == "pending"]

    def withdraw(self, lineage: str, reason: str, *, lasting_too: bool = False) -> None:
        for approval in self.of(lineage):
            if lasting_too or not approval.asked.lasting:
                self.core.emit(ApprovalDecided(approval.id, "withdrawn", reason))

    def _on_cancel(self, event: LineageCancelled) -> None:
        for lineage in {each.asked.lineage for each in self.live()}:
            if is_within(lineage, event.name):
                self.withdraw(lineage, "its session was cancelled", lasting_too=True)

    @contextmanager
    def page_open(self) -> Iterator[None]:
        self._pages += 1
        try:
            yield
        finally:
            self._pages, self._page_seen_at = self._pages - 1, trio.current_time()

    @property
    def page_is_open(self) -> bool:
        return bool(self._pages) or trio.current_time() - self._page_seen_at < _RELOAD_S

    def card(self, lineage: str) -> list[str]:
        mine = self.pending_in(lineage)
        lines = [f"- {each.id}: {each.asked.tool}" for each in mine[:10]]
        return ["\n".join(["Waiting for a person's approval:", *lines])] if mine else []


class ApprovalLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        self.core.entities.get(Approval, leaf)
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            if (status := self.core.entities.get(Approval, leaf).status) == "pending":
                return None
            allowed = status in ("allowed", "used")
            return Verdict("allowed" if allowed else status, allowed, self.core.now)

        return self._follow(leaf, look, settle)
