"""The blocking handles of schedules, teams, tasks and learning."""

from pathlib import Path

from callboard.client.hosts.twins import Named, Twin, same
from callboard.learning import handles as learning
from callboard.schedules import handles as ahead
from callboard.tasks import handles as task
from callboard.teams import handles as team


class Schedule(Named, of=ahead.Schedule):
    __doc__ = ahead.Schedule.__doc__
    info = same(ahead.Schedule.info)
    pause = same(ahead.Schedule.pause)
    resume = same(ahead.Schedule.resume)
    delete = same(ahead.Schedule.delete)


class Team(Twin, of=team.Team):
    __doc__ = team.Team.__doc__
    info = same(team.Team.info)
    start = same(team.Team.start)
    send = same(team.Team.send)
    leave = same(team.Team.leave)
    dismiss = same(team.Team.dismiss)
    disband = same(team.Team.disband)
    add = same(team.Team.add)
    add_all = same(team.Team.add_all)
    ticket = same(team.Team.ticket)
    tickets = same(team.Team.tickets)
    claim = same(team.Team.claim)
    claim_next = same(team.Team.claim_next)
    next_ticket = same(team.Team.next_ticket)
    complete = same(team.Team.complete)
    release = same(team.Team.release)
    note = same(team.Team.note)
    edit = same(team.Team.edit)
    reopen = same(team.Team.reopen)
    reassign = same(team.Team.reassign)
    delete = same(team.Team.delete)

    @property
    def name(self) -> str:
        return str(self._twin.name)

    @property
    def ready(self) -> str:
        return str(self._twin.ready)

    @property
    def finished(self) -> str:
        return str(self._twin.finished)


class Task(Named, of=task.Task):
    __doc__ = task.Task.__doc__
    advance = same(task.Task.advance)
    save = same(task.Task.save)
    complete = same(task.Task.complete)
    freeze = same(task.Task.freeze)
    restore = same(task.Task.restore)
    set_status = same(task.Task.set_status)
    pause = same(task.Task.pause)
    resume = same(task.Task.resume)
    unlock = same(task.Task.unlock)
    unfreeze = same(task.Task.unfreeze)
    edit = same(task.Task.edit)
    add_references = same(task.Task.add_references)
    plan_deletion = same(task.Task.plan_deletion)
    delete = same(task.Task.delete)
    info = same(task.Task.info)
    briefing = same(task.Task.briefing)
    documents = same(task.Task.documents)
    read = same(task.Task.read)
    references = same(task.Task.references)
    versions = same(task.Task.versions)
    diff = same(task.Task.diff)

    @property
    def name(self) -> str:
        return str(self._twin.name)


class Learning(Twin, of=learning.Learning):
    __doc__ = learning.Learning.__doc__
    status = same(learning.Learning.status)
    route = same(learning.Learning.route)
    apply = same(learning.Learning.apply)
    record = same(learning.Learning.record)

    @property
    def root(self) -> Path:
        return Path(self._twin.root)
