"""Starting jobs, one or many: what each key finds, and the group and dependencies they share."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, Self, cast

from attrs import Factory, evolve, frozen

from callboard.jobs.custody import JobAdopted
from callboard.jobs.events import JobJoined, JobQueued, JobRetried, Terms
from callboard.jobs.groups.events import GroupCreated, GroupJoined
from callboard.jobs.groups.find import add_members, check_room, get_group
from callboard.jobs.groups.state import Group
from callboard.jobs.options import Start
from callboard.jobs.resuming.basis import Leftovers, note, unchecked
from callboard.jobs.reuse import Asker, Reuse, is_unfinished
from callboard.jobs.service import Jobs
from callboard.jobs.state import MAX_LIVE, Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, KeyConflictError
from callboard.kernel.slices import Sliced, listed
from callboard.sessions.service import Sessions
from callboard.waits.plan import Condition, hash_of

Draft = Callable[[str, int, Terms, str | None, str | None], JobQueued]
"""Makes a new job's event from its id, place in the request, terms, key and digest."""

_KEYS_AT_A_TIME = 500


@frozen
class Started:
    jobs: list[str]
    group: str | None
    elsewhere: list[str]
    """Those of `jobs` that are not this run's to run: they have settled, or run in another."""
    reused: int = 0
    """How many of `jobs` the key found, and did not start again."""
    reused_age_s: float = 0
    """The time since the first of those was started."""
    unchecked: list[Leftovers] = Factory(list)
    """If there are any, nothing was done: the request's `basis` must first be compared."""


async def wait_for_cancels(core: Core, start: Start) -> None:
    """A key whose job or run is on its way out is neither to be joined nor run twice at once."""
    if not start["key"]:
        return
    with core.step():
        core.service(Sessions).notice_crashes(alive=[start["run"]])
    if (jobs := core.service(Jobs)).cancelling:
        leaving = (jobs.live[id] for id in jobs.cancelling)
        await jobs.until_cancelled([job.id for job in leaving if _is_under(job, start)])


def _is_under(job: Job, start: Start) -> bool:
    key = (job.key or "").rpartition("#")[0] if start["grouped"] else job.key
    return job.spec.lineage == start["session"] and key == start["key"]


class Starter:
    """Refuses while it is built, and in `look_up`. `emit` then cannot fail."""

    def __init__(self, core: Core, start: Start, count: int, digests: list[str] | None) -> None:
        self._core, self._start, self._count, self._digests = core, start, count, digests
        self._sessions, self._jobs = core.service(Sessions), core.service(Jobs)
        is_into_group = start["group"] and not start["key"]
        if count != 1 and not (start["grouped"] or is_into_group):
            raise InvalidInputError("Give one command or call, or set `batch` to start a group.")
        self._sessions.check(start["session"], start["run"])
        if start["pool"] is not None:
            self._jobs.pool(start["pool"])
        if len(self._jobs.live) + count > MAX_LIVE:
            raise CallboardError(
                f"A store holds at most {MAX_LIVE:,} live jobs. Start more as others settle."
            )
        self._workflow = self._jobs.live.get(start["workflow"] or "")
        if start["workflow"] and not (self._workflow and self._workflow.custody):
            raise CallboardError(f"{start['workflow']} is no live workflow, so it starts nothing.")
        self._into = get_group(core, start["group"]) if start["group"] else None
        check_room(count + (len(self._into.members) if self._into else 0))
        after = cast(Condition | None, start["after"])  # The request has converted it.
        self._after = self._jobs.dependencies.check(start["session"], after) if after else None
        self._script = start["script"] and _from_store(core, start["script"])
        caller = self._jobs.live.get(start["caller"] or "")
        if start["caller"] and self._into:  # It may have called `start_soon`, and ended since.
            caller = core.entities.find(Job, start["caller"])
        self._within = caller.effort if caller and caller.run == start["run"] else None
        self._links: dict[int, dict[str, Any]] = {}
        self._cut_off: dict[int, Job] = {}
        self._earlier_group: Group | None = None
        self._group_digest: str | None = None
        self._keys: list[str] = []
        self._earlier_runs: set[str | None] = set()
        self._found: dict[int, tuple[Job, Literal["join", "again"]]] = {}

    def look_up(self) -> Sliced[Self]:
        """Find what the key already names."""
        entities, start, digests = self._core.entities, self._start, self._digests
        if not (key := start["key"]) or digests is None:
            return self
        former = start["former_digests"] or digests
        if len(former) != len(digests):
            raise InvalidInputError("Give one former digest for each digest.")
        self._keys = (yield from _item_keys(key, digests)) if start["grouped"] else [key]
        former_keys = self._keys
        if start["grouped"]:
            former_keys = self._keys if former is digests else (yield from _item_keys(key, former))
            self._group_digest = former_digest = yield from _digest_of_all(digests)
            if former is not digests:
                former_digest = yield from _digest_of_all(former)
            group = self._earlier_group = entities.keyed(Group, start["session"], [key]).get(key)
            if group and group.digest not in (self._group_digest, former_digest):
                for live in filter(None, map(self._jobs.live.get, group.members)):
                    raise _conflict(key, f"{group.id}, where {live.id}", live)
        keys, earlier = list({*self._keys, *former_keys}), dict[str, Job]()
        for at in range(0, len(keys), _KEYS_AT_A_TIME):
            page = keys[at : at + _KEYS_AT_A_TIME]
            earlier |= entities.keyed(Job, start["session"], page)
            yield from [None] * len(page)
        asker = Asker(start["run"], self._script, self._within, start["derived_key"], self._after)
        reuse = Reuse(self._core, asker)
        for place, item_key in enumerate(self._keys):
            if newest := earlier.get(item_key) or earlier.get(former_keys[place]):
                self._consider(reuse, place, newest, (digests[place], former[place]))
            yield
        return self

    def _consider(self, reuse: Reuse, place: int, newest: Job, digests: tuple[str, str]) -> None:
        """Find the job for one item, or note how its new job stands to the earlier ones."""
        links: dict[str, Any] = {}
        redo = (basis := self._start["basis"]) is not None and basis.redo
        for job in reuse.candidates(newest):
            same = job.spec.digest in digests
            choice = reuse.choose(job, same_arguments=same)
            if choice == "conflict":
                raise _conflict(self._start["key"] or "", f"{job.id}, which", job)
            if choice == "leave":
                if reuse.is_still_wanted(job):
                    links["beside"] = (*links.get("beside", ()), job.id)
                continue
            self._earlier_runs.add(job.run)
            if choice in ("join", "again"):
                self._found[place] = (job, choice)
                return
            if choice == "replace":
                links["replaces"] = job.id
            elif same and not redo and is_unfinished(self._core, job):
                links["continues"] = job.effort
                if not self._within:  # A refusal further in would fail the outer function.
                    self._cut_off[place] = job
        if links:
            self._links[place] = links

    def emit(self, draft: Draft, label: str, *, detach: bool = False) -> Sliced[Started]:
        """Emit what the jobs share, and then the jobs."""
        core, start, found = self._core, self._start, self._found
        joined = {place: job for place, (job, choice) in found.items() if choice == "join"}
        basis = start["basis"]
        if basis and (leftovers := unchecked(core, basis, joined, self._cut_off)):
            return Started([], None, [], unchecked=leftovers)
        resumed = {job.run for job in joined.values()}
        elsewhere = [job.id for job in joined.values() if job.ending or self._is_elsewhere(job)]
        fresh = iter(core.entities.new_ids(Job, self._count - len(found)))
        places = range(self._count)
        ids = yield from listed(found[p][0].id if p in found else next(fresh) for p in places)
        group = self._emit_group(ids, label)
        self._adopt(group or ids[0])
        unstarted = len(found) < self._count or any(
            choice == "again" or job.status == "queued" for job, choice in found.values()
        )
        after = self._after.emit() if self._after and unstarted else None
        terms = self._terms(after, group, detach=detach)
        first_at = min((job.queued_at for job in joined.values()), default=core.now)
        started = Started(ids, group, elsewhere, len(joined), max(0, core.now - first_at))
        yield from self._emit_jobs(ids, draft, terms, resumed)
        return started

    def _emit_jobs(
        self, ids: list[str], draft: Draft, terms: Terms, resumed: set[str | None]
    ) -> Sliced[None]:
        core, run, admitted = self._core, self._start["run"], []
        for place, id in enumerate(ids):
            if place in self._found:
                job, choice = self._found[place]
                if choice == "again":  # With this caller's environment: its own has lost its keys.
                    new = draft(id, place, terms, None, None)
                    admitted.append(core.emit(JobRetried(id, terms, run, new.command, new.remote)))
                elif self._join(job, terms):
                    admitted.append(job)
                else:
                    self._jobs.halt_if_failed(job)
            elif self._digests is None:
                admitted.append(core.emit(draft(id, place, terms, None, None)))
            else:
                event = draft(id, place, terms, self._keys[place], self._digests[place])
                admitted.append(self._emit_keyed(event, self._links.get(place)))
            yield
        for earlier in self._earlier_runs:
            self._sessions.continue_from(earlier, run)
        if self._into:
            add_members(core, self._into, ids)
        yield from self._jobs.admit_in_slices(admitted)
        for earlier in resumed:
            self._jobs.dormant.wake_run(earlier)
        if terms.after:
            self._jobs.guard(terms.after)

    def _terms(self, after: str | None, group: str | None, *, detach: bool) -> Terms:
        start = self._start
        run, basis = start["run"], start["basis"]
        return Terms(
            timeout_s=start["timeout"],
            retries=start["retries"],
            backoff_s=start["backoff"],
            after=after,
            pool=start["pool"],
            group=group,
            limit=start["limit"],
            detached=detach or run is None or self._workflow is not None,
            lasting=start["lasting"],
            max_output=start["max_output"],
            within=self._within,
            basis=note(self._core, run, basis) if run and basis else (),
            priority=start["priority"],
            trace=start["trace"],
            workflow=start["workflow"],
            halt=start["halt"],
        )

    def _adopt(self, child: str) -> None:
        workflow = self._workflow
        if workflow and workflow.custody and child not in workflow.custody.children:
            self._core.emit(JobAdopted(workflow.id, child))

    def _is_elsewhere(self, job: Job) -> bool:
        """Whether it is a function that another run has. A workflow's outlives its run."""
        is_orphan = job.terms.workflow and not self._sessions.is_open(job.run)
        return job.is_hosted and job.run != self._start["run"] and not is_orphan

    def _emit_keyed(self, event: JobQueued, links: dict[str, Any] | None) -> Job:
        event.script = self._script
        job: Job = self._core.emit(evolve(event, **links) if links else event)
        if outdated := self._jobs.live.get(job.spec.replaces or ""):
            self._jobs.cancel(outdated, f"what it follows was redone, so {job.id} replaces it")
        return job

    def _emit_group(self, ids: list[str], label: str) -> str | None:
        start, earlier = self._start, self._earlier_group
        if not start["grouped"]:
            return start["group"]
        if earlier and not earlier.deleted and list(earlier.members) == ids:
            self._core.emit(GroupJoined(earlier.id, start["run"]))
            return earlier.id
        id = self._core.entities.new_id(Group)
        label, members = start["label"] or label, tuple(ids)
        session, run, key = start["session"], start["run"], start["key"]
        self._core.emit(GroupCreated(id, session, label, members, run, key, self._group_digest))
        return id

    def _join(self, job: Job, terms: Terms) -> bool:
        """Returns whether the job is live, and must be queued under its new terms."""
        run, is_open = self._start["run"], self._sessions.is_open
        if job.terms.workflow and (job.ending or job.run == run):
            return False  # Each replay asks again.
        if job.custody:
            if not job.reused:
                self._core.emit(JobJoined(job.id, job.terms))
            return False
        if job.ending is None and self._is_elsewhere(job):
            run, terms = job.run, job.terms  # It stays with the process that runs it.
        elif job.ending or job.attempt or job.sent:
            terms = evolve(terms, after=job.terms.after, timeout_s=job.terms.timeout_s)
        if job.terms.detached or job.terms.lasting:
            detached = terms.detached or job.terms.detached
            terms = evolve(terms, detached=detached, lasting=terms.lasting or job.terms.lasting)
        if job.terms.trace:  # A job stays in the trace in which it began.
            terms = evolve(terms, trace=job.terms.trace)
        attached = {self._start["run"], *job.attached} - {run}
        others = tuple(sorted(each for each in attached if each and is_open(each)))
        self._core.emit(JobJoined(job.id, terms, run, others))
        return job.ending is None


def _item_keys(key: str, digests: list[str]) -> Sliced[list[str]]:
    """Items are named by their arguments, so that reordered input still finds its results."""
    seen, keys = Counter[str](), []
    for digest in digests:
        seen[digest] += 1
        keys.append(f"{key}#{digest}.{seen[digest]}")
        yield
    return keys


def _digest_of_all(digests: list[str]) -> Sliced[str]:
    """In any order, they give the same."""
    ordered = sorted(digests)
    yield
    digest = hash_of(ordered)
    yield
    return digest


def _from_store(core: Core, script: str) -> str:
    """Relative, so that a project can be moved with its store."""
    store = core.store.path
    return os.path.relpath(script, store) if store and os.path.isabs(script) else script


def _conflict(key: str, what: str, job: Job) -> KeyConflictError:
    return KeyConflictError(
        f"Key {key!r} already names {what} is {job.status}: {job.label[:200]!r}. Use a new key, "
        "pass the same arguments to join it, or cancel it first."
    )
