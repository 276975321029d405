"""What a keyed start does with the earlier jobs of its key.

The journal finds the newest job of a key. A new job takes its place, unless that job is somebody
else's. Then the new one names it in `beside`, and its owner still finds it.

A job is redone if something in its `after=` was queued later than the job began. Timers and signals
do not count, and with `any_of` it stands if enough of the older jobs have settled. An outdated job
that is still live is cancelled first, unless an open run holds it.

A keyed function that is cancelled because its block finished keeps the keyed jobs that it had
finished, through any functions that it started. They go to no other caller, and are spent once it
returns or fails, or a run resumes with "redo".
"""

from typing import Literal

from attrs import frozen

from callboard.jobs.dependencies import After
from callboard.jobs.state import Job, resumption
from callboard.kernel.core import Core
from callboard.sessions.service import Fate, Sessions
from callboard.sessions.state import Run

Choice = Literal["join", "again", "afresh", "replace", "leave", "conflict"]
"""Beyond `resumption`: cancel it and make a new job; make one beside it; or refuse."""


@frozen
class Asker:
    run: str | None
    script: str | None
    within: str | None
    derived_key: bool
    after: After | None


def is_unfinished(core: Core, job: Job) -> bool:
    """Whether a function was cut off by the end of its run, and no later run has given it up."""
    if not (job.ending and job.ending.with_its_run):
        return False
    run = core.entities.find(Run, job.run or "")
    if run is None or run.status == "finished":
        return True
    return core.service(Sessions).fate(run.id) != "finished"


class Reuse:
    """Good for one step."""

    def __init__(self, core: Core, asker: Asker) -> None:
        self._entities, self._sessions, self._asker = core.entities, core.service(Sessions), asker
        self._fates: dict[str | None, Fate] = {}

    def candidates(self, newest: Job) -> list[Job]:
        """The asker's own first, and then the newest first."""
        if not newest.spec.beside:
            return [newest]
        jobs = [newest, *self._entities.scan(Job, newest.spec.beside)]
        return sorted(jobs, key=lambda job: self._asker.run not in job.runs)

    def choose(self, job: Job, *, same_arguments: bool) -> Choice:
        asker = self._asker
        if job.spec.workflow and not same_arguments:
            return "conflict"
        if job.spec.workflow or job.terms.workflow:  # No run's ending has a say in these.
            return "again" if job.ending and job.ending.cut_off else "join"
        if not self._is_of_this_script(job, same_arguments=same_arguments):
            return "leave" if job.ending else "conflict"
        if not same_arguments:
            return "afresh" if job.ending else "conflict"
        held, own = self._is_held(job), asker.run is not None and asker.run in job.runs
        if asker.derived_key and not own and (held or (job.terms.detached and not job.ending)):
            return "leave"
        fate = "open" if own else self._fate_of(job)
        if fate == "finished" and asker.within and asker.within == job.terms.within:
            fate = "interrupted"  # Its run has finished, but the function that started it has not.
        choice: Choice = resumption(job, fate)
        if choice == "join" and asker.after and asker.after.is_newer_than(job):
            choice = "afresh" if job.ending or held else "replace"
        return "leave" if choice == "afresh" and held and not own else choice

    def is_still_wanted(self, job: Job) -> bool:
        """Whether one that is left may yet be looked for."""
        return not job.ending or self._is_held(job) or self._fate(job.run) != "finished"

    def _is_held(self, job: Job) -> bool:
        return job.is_held(self._sessions.is_open)

    def _is_of_this_script(self, job: Job, *, same_arguments: bool) -> bool:
        script = self._asker.script
        if script is None or job.spec.script is not None:
            return script is None or script == job.spec.script
        if not same_arguments:
            return True
        # Format 1 saved only the name of the script's file, with its run.
        runs = self._entities.scan(Run, [job.run or "", self._asker.run or ""])
        return len({run.opened.program for run in runs}) <= 1

    def _fate_of(self, job: Job) -> Fate:
        """A result is spent once a run that had it has finished, whoever still holds it."""
        for id in job.runs if job.ending else ():
            if id and self._fate(id) == "finished":
                run = self._entities.find(Run, id)
                if run is None or run.seq > job.ended_seq:
                    return "finished"
        return "open" if self._is_held(job) else self._fate(job.run)

    def _fate(self, run: str | None) -> Fate:
        if run not in self._fates:
            self._fates[run] = self._sessions.fate(run)
        return self._fates[run]
