"""Statuses, routes and receipts as JSON values, under the keys that GitLearnOS gives them."""

from typing import Any

from attrs import asdict

from callboard.learning.evidence import Evidence
from callboard.learning.queue import QueueEntry
from callboard.learning.routing import Route
from callboard.learning.status import LearningRecord, LearningStatus
from callboard.learning.telling import Page
from callboard.writeback.values import Receipt

_LIMITS = (
    "Dates are as records state them, in the learner's zone or UTC. They are not a ranking.",
    "RAG and automation are as the repository tells them; only a receipt's shape is checked.",
)


def status(it: LearningStatus, page: Page) -> dict[str, Any]:
    """Its lists have what the page has."""

    def part(name: str) -> list[Any]:
        return [row.value for row in page.rows if row.part == name]

    records = [row.value for row in page.rows if isinstance(row.value, LearningRecord)]
    return {
        "workspace": it.root,
        "gitRevision": it.revision,
        "protocol": it.protocol,
        "configuredMode": it.configured_mode,
        "effectiveMode": it.mode,
        "learner": {
            "identified": not it.no_learner,
            "identity": None if it.no_learner else "learner-repository",
            "reason": it.no_learner or "gitlearnos.yml says so.",
        },
        "setup": {"complete": not it.missing, "missing": it.missing},
        "files": it.files,
        "activeGoals": part("goals"),
        "dueReview": {
            "due": [*map(_dated, part("due"))],
            "upcoming": [*map(_dated, part("upcoming"))],
            "noSignal": len(it.no_signal),
        },
        "reviewFiles": sorted(each.path for each in records if each.kind == "review"),
        "knowledgeGaps": sorted(each.path for each in records if each.kind == "gap"),
        "contentHashes": {each.path: each.sha256 for each in records},
        "queue": [*map(_queued, part("in Next up"))],
        "rag": _evidence(it.rag),
        "automation": _evidence(it.automation),
        "limitations": [*it.notes, *_LIMITS],
        "unread": part("not read"),
        "leftOut": page.left_out,
        "nextCursor": page.next,
    }


def _dated(it: LearningRecord) -> dict[str, str]:
    return {"path": it.path, "kind": it.kind, "dueOn": str(it.due_on), "marker": it.marker}


def _queued(entry: QueueEntry) -> dict[str, Any]:
    topic = asdict(entry.topic) if entry.topic else {"name": entry.text, "verb": ""}
    return topic | ({"stale": True, "reason": entry.stale} if entry.stale else {"stale": False})


def _evidence(it: Evidence) -> dict[str, Any]:
    return {
        "state": it.state,
        "evidence": it.lines,
        "evidenceLeftOut": it.more_lines,
        "marker": {"state": "reported" if it.lines else "none", "evidence": it.lines},
        "verifiedReceipt": it.receipt,
    }


def route(it: Route) -> dict[str, Any]:
    return {
        "operation": it.operation,
        "operations": it.operations,
        "effectiveMode": it.mode,
        "recommendedReads": it.reads,
        "nextAction": it.next_action,
        "writeAuthorized": it.may_write,
        "persisted": False,
        "reason": it.reason,
    }


def receipt(it: Receipt, paths: list[str]) -> dict[str, Any]:
    return {
        "status": it.status,
        "effectiveMode": it.mode,
        "persisted": it.persisted,
        "path": paths[0] if len(paths) == 1 else None,
        "proposal": it.proposal,
        "baseRevision": it.revision,
        "commit": it.commit,
        "changedFiles": [*it.changed],
        "undo": it.undo,
        "reason": it.reason,
        "plan": it.plan,
        "approval": it.approval,
    }
