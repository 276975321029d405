"""What needs a person. A feature adds a function to `SOURCES`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

from attrs import frozen

from callboard.agents.approvals.ops import list_approvals
from callboard.agents.approvals.view import Question, question_of
from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.handoff.service import Handoffs
from callboard.handoff.state import Chain
from callboard.handoff.view.health import context_row, open_proposal
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import tally
from callboard.jobs.view.census import BAD, Census
from callboard.kernel.core import Core
from callboard.kernel.events import Crash
from callboard.page.nodes import Node, agent_of, crash_node, job_node, nodes, short
from callboard.queues.state import Queue
from callboard.teams.view.stalls import stalls

SILENT_S = 300.0
SHOWN = 50
_ORDER = ("question", "error", "warning")
_MOST_WATCHED = 2000


@frozen
class Concern:
    key: str
    """What a browser remembers to dismiss it. A new attempt, or a new silence, has a new key."""
    severity: Literal["question", "error", "warning"]
    reason: str
    node: Node
    approval: Question | None = None
    """It is answered, and cannot be dismissed."""


@frozen
class Dismissed:
    keys: frozenset[str]
    upto: int
    """All that had happened by this seq."""


Source = Callable[[Core, Dismissed], tuple[int, Iterator[Concern]]]
"""Gives how many concerns there are, apart from those dismissed, and the newest of them."""


def _failures(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    ids = core.service(Census).bad(dismissed.upto)
    maybe_dismissed = {key.partition(".")[0] for key in dismissed.keys}.intersection(ids)
    gone = {
        job.id
        for job in core.entities.scan(Job, list(maybe_dismissed))
        if job.attempt_name in dismissed.keys
    }
    newest = list(islice((id for id in ids if id not in gone), SHOWN))
    return len(ids) - len(gone), (
        Concern(job.attempt_name, "error", (node := job_node(job, core)).detail or job.status, node)
        for job in core.entities.scan(Job, newest)
        if job.status in BAD
    )


def _crashes(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    found = core.journal.select(Crash.kind, changed_after=dismissed.upto)
    ids = [id for id in found if id not in dismissed.keys]
    return len(ids), (
        Concern(crash.id, "error", "it crashed too often, and stays down", crash_node(crash, core))
        if crash.event.gave_up
        else Concern(crash.id, "warning", "it crashed, and was restarted", crash_node(crash, core))
        for crash in core.entities.scan(Crash, ids[:SHOWN])
    )


def _silences(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    now, outputs, found = core.clock(), core.service(Outputs), []
    jobs = core.service(Jobs).live.values()
    old = (j for j in jobs if now - (j.progressed_at or j.started_at or now) >= SILENT_S)
    for job in islice(old, _MOST_WATCHED):
        extent, since_s = (
            outputs.measure(job.attempt_name),
            now - (job.progressed_at or job.started_at or now),
        )
        silent_s = since_s if extent.idle_s is None else min(since_s, extent.idle_s)
        key = f"silent {job.attempt_name} {extent.size} {job.seq}"
        if silent_s >= SILENT_S and key not in dismissed.keys and not agent_of(core, job):
            reason = f"no output or progress for {silent_s // 60:,.0f} minutes"
            found.append(Concern(key, "warning", reason, job_node(job, core)))
    return len(found), iter(found)


def _approvals(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    pending = list_approvals.function(
        core,
    )
    return len(pending), (
        Concern(
            each.id,
            "question",
            f"asks to use {each.tool}",
            Node(f"agent:{each.session}", each.session, "asking", at=each.asked_at),
            question_of(each),
        )
        for each in pending[:SHOWN]
    )


def _agents(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    """A process dies with no event in its conversation, so only a key dismisses one of these."""
    ids = core.journal.select(Conversation.kind, exactly=["needs_person", "unfinished"])
    unfinished = {each.key: each for each in core.entities.scan(Conversation, ids)}
    conversations, found = core.service(Conversations), []
    for name, each in unfinished.items():
        resumed_with_parent = each.commission and name.rpartition("/")[0] in unfinished
        if not each.pause and (resumed_with_parent or conversations.is_driven(each)):
            continue
        status, reason = activity(core, each)
        key = f"{status} {each.id} {each.changed_at}"
        if status in ("needs_person", "unattended") and key not in dismissed.keys:
            node = Node(f"agent:{name}", name, status, short(reason), each.changed_at)
            stuck = status == "needs_person"
            found.append(Concern(key, "error" if stuck else "warning", node.detail, node))
    return len(found), iter(found[:SHOWN])


def _proposals(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    found = []
    for chain in core.entities.scan(Chain, core.journal.select(Chain.kind, exactly=["asking"])):
        proposal = open_proposal(core, chain)
        if proposal and (key := f"handoff {chain.id} {proposal.deadline}") not in dismissed.keys:
            reason = f"asks whether to hand off: {proposal.reason}"
            asked_at = (
                proposal.deadline - core.service(Handoffs).settings(chain.key).confirm_timeout_s
            )
            node = Node(f"agent:{chain.key}", chain.key, "asking", reason, asked_at)
            found.append(Concern(key, "question", reason, node))
    return len(found), iter(found[:SHOWN])


def _contexts(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    ids, found = core.journal.select(Conversation.kind, exactly=["unfinished"]), []
    for each in core.entities.scan(Conversation, ids[:_MOST_WATCHED]):
        key = f"danger {each.session}"
        if key in dismissed.keys or not core.service(Conversations).is_driven(each):
            continue
        row = context_row(core, each)
        if row.health.level == "danger" and not (row.question or row.wanted):
            node = Node(f"agent:{each.key}", each.key, "danger", row.health.text, each.changed_at)
            found.append(Concern(key, "warning", node.detail, node))
    return len(found), iter(found[:SHOWN])


def _stalls(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    found = [each for each in stalls(core) if each[0] not in dismissed.keys]
    return len(found), (
        Concern(key, severity, short(reason), node)
        for key, severity, reason, id in found[:SHOWN]
        for node in nodes(core, [id])
    )


def _queues(core: Core, dismissed: Dismissed) -> tuple[int, Iterator[Concern]]:
    found, live = [], core.service(Jobs).live.values()
    for queue in core.entities.live(Queue):
        its = (job for job in live if job.spec.remote and job.spec.remote.queue == queue.key)
        held = Counter[str](job.status for job in its)
        if held and (key := f"troubled {queue.id} {queue.since}") not in dismissed.keys:
            reason = short(f"{tally(held)}, and held up: {queue.problem}")
            address = "jobs:queued" if held["queued"] else "jobs:running"
            node = Node(address, f"Queue {queue.key}", "blocked", reason, queue.since)
            found.append(Concern(key, "error", reason, node))
    return len(found), iter(found[:SHOWN])


SOURCES: list[Source] = [
    _approvals,
    _proposals,
    _agents,
    _contexts,
    _crashes,
    _failures,
    _queues,
    _silences,
    _stalls,
]


def attention(core: Core, dismissed: Dismissed) -> tuple[int, list[Concern]]:
    """How many there are, and the first of them: questions, then errors, then warnings."""
    totals, found = zip(*(source(core, dismissed) for source in SOURCES), strict=True)
    concerns = [concern for each in found for concern in each]
    concerns.sort(key=_place)
    return sum(totals), concerns[:SHOWN]


def _place(concern: Concern) -> tuple[int, float]:
    """Newest first; but a new approval goes last, so that it takes no other's place mid-click."""
    at = concern.node.at or 0
    return (0, at) if concern.approval else (1 + _ORDER.index(concern.severity), -at)
