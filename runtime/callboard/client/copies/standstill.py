"""Ends, in a copy of a store, all that the original may still do, so that nothing happens twice.

The copy's journal records this in ordinary events, before the copy has its name. So no later open
has to know that it is a copy.
"""

import re
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

from attrs import evolve

from callboard.agents.approvals.events import ApprovalDecided
from callboard.agents.approvals.state import Approval
from callboard.features import FEATURES
from callboard.jobs.copies import end_in_copy
from callboard.jobs.functions.service import Functions
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.actor import open_root
from callboard.kernel.core import Core
from callboard.kernel.errors import CLOSED, CallboardError
from callboard.kernel.ids import number_of
from callboard.kernel.journal import Journal
from callboard.kernel.store import JOURNAL, Store
from callboard.schedules.events import SchedulePaused
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule
from callboard.sessions.events import RunEnded
from callboard.sessions.state import Run
from callboard.writeback.events import PlanSettled
from callboard.writeback.state import Plan
from callboard.writeback.values import Receipt

_UNSETTLED = (
    "It was unsettled when this backup was made, and the original store may have committed it. "
    "Submitting it again is safe, and will tell."
)
_OUTPUT = re.compile(r"(job-\d+)\.(\d+)\.")


async def bring_to_rest(copy: Path) -> None:
    with closing(Journal(copy / JOURNAL)) as journal:
        store = Store(copy, None, journal, read_only=True)  # So that its services start nothing.
        async with open_root() as root:
            core = Core(store, FEATURES, root)
            _drop_later_output(core)
            for end in (_end_jobs, _end_plans, _pause_schedules, _end_runs):
                with core.step():
                    end(core)
            batch = core.batch
            batch.effects[:] = [partial(core.stop, CallboardError(CLOSED))]
            await core.run()
    if core.failure and not batch.saved:
        raise core.failure


def _drop_later_output(core: Core) -> None:
    """Attempts that began after the journal was copied have names that the copy will use again."""
    paths = core.service(Outputs).folder.glob("job-*")
    found = [(path, name[1], int(name[2])) for path in paths if (name := _OUTPUT.match(path.name))]
    jobs = core.entities.scan(Job, list({id for _, id, _ in found}))
    attempts = {job.id: job.attempt for job in jobs}
    for path, id, attempt in found:
        if attempt > attempts.get(id, 0):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)


def _end_jobs(core: Core) -> None:
    """The newest first, as a subagent takes its own with it. Functions end with their runs."""
    jobs = core.service(Jobs)
    for id in sorted(jobs.live, key=number_of, reverse=True):
        if (job := jobs.live.get(id)) and not job.is_hosted:
            end_in_copy(core, job, "this backup was made")


def _end_plans(core: Core) -> None:
    for plan in core.entities.live(Plan):
        approval, base = plan.proposed.approval, plan.proposed.proposal.base
        receipt = Receipt("refused", "manual" if approval else "safe-auto", _UNSETTLED, base)
        core.emit(PlanSettled(plan.id, evolve(receipt, plan=plan.id, approval=approval)))
    for each in core.entities.live(Approval):
        core.emit(ApprovalDecided(each.id, "withdrawn", "this store is a backup"))


def _pause_schedules(core: Core) -> None:
    for schedule in core.entities.live(Schedule):
        if schedule.status == "active":
            core.service(Schedules).change(SchedulePaused(schedule.id))


def _end_runs(core: Core) -> None:
    for run in core.entities.live(Run):
        core.emit(RunEnded(run.id, "crashed"))
    for host in {job.run for job in core.service(Jobs).live.values() if job.is_hosted}:
        core.service(Functions).abandon(host)
