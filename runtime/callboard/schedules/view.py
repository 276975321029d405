"""Schedules, as the page shows them."""

from collections.abc import Iterator

from attrs import frozen

from callboard.agents.conversations.service import Conversations
from callboard.agents.mail.events import RUNTIME
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Mail
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.text import figure, shorten
from callboard.page.attention import MOST_WATCHED, Stall, stalled
from callboard.page.graph import Drawn, Layer, drawings
from callboard.page.nodes import Node, node_of
from callboard.page.search import Hit, Needle, hits_in, searched
from callboard.schedules import ops
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule

OVERDUE_S = 120.0
"""The timer looks at the clock once a minute, so less than that is not late."""


@node_of.register
def schedule_node(schedule: Schedule, core: Core) -> Node:
    rule, detail = schedule.spec.recurrence, "once"
    if rule.cron:
        detail = f"cron {rule.cron} in {rule.zone}"
    elif rule.every_s:
        detail = f"every {figure(rule.every_s)} s"
    label = shorten(schedule.label)
    due = schedule.due if schedule.status == "active" else None
    return Node(schedule.id, label, schedule.status, shorten(detail), schedule.changed_at, due=due)


@frozen
class ScheduleRow:
    node: Node
    info: ops.ScheduleInfo


@stalled
def _overdue(core: Core) -> Iterator[Stall]:
    now, running = core.clock(), core.service(Jobs).live
    for each in core.service(Schedules).live.values():
        if each.status != "active":
            continue
        if now - each.due >= OVERDUE_S:
            reason = f"overdue by {(now - each.due) // 60:,.0f} minutes"
            yield f"overdue {each.id} {each.due}", "warning", reason, each.id
        elif each.skipped and each.last in running and each.changed_at != each.fired_at:
            reason = f"overdue: {each.last} has not ended, so its next runs are skipped"
            yield f"overdue {each.id} {each.last}", "warning", reason, each.id


@stalled
def _unread_prompts(core: Core) -> Iterator[Stall]:
    notices = (each.sent for each in core.entities.live(Mail) if each.sent.sender == RUNTIME)
    unread = {m.id: m.to for m in notices if core.service(Mailboxes).is_unread(m.to, m.id)}
    cold = [name for name in set(unread.values()) if not _has_reader(core, name)]
    ids = core.journal.select(Schedule.kind, owners=cold, limit=MOST_WATCHED) if cold else []
    for each in core.entities.scan(Schedule, ids):
        if each.last in unread:
            reason = f"its prompt is unread, since no agent is running in {each.spec.lineage}"
            yield f"unread {each.id} {each.last}", "warning", reason, each.id


def _has_reader(core: Core, name: str) -> bool:
    """A subagent that waits its turn has no loop yet, but its parent's process will start one."""
    conversations = core.service(Conversations)
    agent = conversations.peek(name)
    if agent.commission and agent.request:
        return conversations.is_driven(conversations.peek(name.rpartition("/")[0]))
    return conversations.has_loop(agent)


@drawings.register
def _drawn(core: Core) -> Iterator[Drawn]:
    for each in list(core.service(Schedules).live.values())[-3:]:
        started = [each.last] if each.last else []
        yield Drawn(each.id, Layer.HOLDERS, each.spec.lineage, before=started)


@searched(Schedule, lambda schedule: schedule.changed_at)
async def _search(core: Core, schedule: Schedule, needle: Needle) -> list[Hit]:
    spec = schedule.spec
    command = spec.command.text if spec.command else None
    texts = [("label", spec.label), ("prompt", spec.prompt), ("command", command)]
    texts.append(("workflow", spec.workflow.name if spec.workflow else None))
    return hits_in(core, schedule.id, needle, texts)
