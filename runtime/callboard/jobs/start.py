"""Starting jobs, one or many: what each key finds, and the group and dependencies they share."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

from attrs import evolve, frozen
from pydantic import Field

from callboard.jobs.actor import Jobs
from callboard.jobs.events import DEFAULT_MAX_OUTPUT, JobJoined, JobQueued, JobRetried, Terms
from callboard.jobs.groups.events import GroupCreated, GroupJoined
from callboard.jobs.groups.find import add_members, check_room, get_group
from callboard.jobs.groups.state import Group
from callboard.jobs.state import MAX_LIVE, Job, resumption
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, KeyConflictError
from callboard.kernel.operations import Name, Request, Seconds
from callboard.sessions.actor import Fate, Sessions
from callboard.sessions.ops import SessionName
from callboard.waits.actor import Waits
from callboard.waits.plan import Condition, hash_of

Limit = Annotated[int, Field(ge=1, le=1_000_000)]
Draft = Callable[[str, int, Terms, str | None, str | None], JobQueued]
"""Makes a new job's event from its id, place in the request, terms, key and digest."""


@frozen
class Started:
    jobs: list[str]
    group: str | None
    elsewhere: list[str]
    """Those of `jobs` that are not this run's to run: they have settled, or run in another."""


class Start(Request[Started]):
    """What commands and functions share. A `batch` gets a new group, and `key` names that."""

    done_once_saved: ClassVar[bool] = True
    session: SessionName
    run: Name | None = None
    key: Name | None = None
    lasting: bool = False
    label: Name | None = None
    timeout_s: Annotated[Seconds, Field(gt=0)] | None = None
    retries: Annotated[int, Field(ge=0, le=1000)] = 0
    backoff_s: Seconds = 1.0
    after: Condition | None = None
    pool: Name | None = None
    limit: Limit | None = None
    batch: bool = False
    group: Name | None = None
    max_output: Annotated[int, Field(ge=1024, le=1 << 40)] = DEFAULT_MAX_OUTPUT


async def outwait_cancels(core: Core, request: Start) -> None:
    """A key whose job or run is on its way out is neither to be joined nor run twice at once."""
    if request.key:
        with core.step():
            core.service(Sessions).notice_crashes()
    if request.key and (jobs := core.service(Jobs)).cancelling:
        leaving = (jobs.live[id] for id in jobs.cancelling)
        await jobs.until_cancelled([job.id for job in leaving if _is_under(job, request)])


def _is_under(job: Job, request: Start) -> bool:
    key = (job.key or "").rpartition("#")[0] if request.batch else job.key
    return job.spec.lineage == request.session and key == request.key


class Starter:
    """Refuses while it is built; `emit` then cannot fail."""

    def __init__(self, core: Core, request: Start, count: int, digests: list[str] | None) -> None:
        self._core, self._request, self._count, self._digests = core, request, count, digests
        self._sessions, self._jobs = core.service(Sessions), core.service(Jobs)
        self._sessions.check(request.session, request.run)
        if request.pool is not None:
            self._jobs.pool(request.pool)
        if len(self._jobs.live) + count > MAX_LIVE:
            raise CallboardError(
                f"A store holds at most {MAX_LIVE:,} live jobs. Start more as others settle."
            )
        self._into = get_group(core, request.group) if request.group else None
        check_room(count + (len(self._into.members) if self._into else 0))
        self._after = request.after and core.service(Waits).plan(request.after)
        self._earlier_group: Group | None = None
        self._group_digest: str | None = None
        self._keys: list[str] = []
        self._earlier_runs: set[str | None] = set()
        self._found: dict[int, tuple[Job, Literal["join", "again"]]] = {}
        if request.key and digests is not None:
            self._look_up(request.key, digests)

    def _look_up(self, key: str, digests: list[str]) -> None:
        entities, request = self._core.entities, self._request
        if request.batch:
            # Items are named by their arguments, so that reordered input still finds its results.
            seen = Counter[str]()
            for digest in digests:
                seen[digest] += 1
                self._keys.append(f"{key}#{digest}.{seen[digest]}")
            self._group_digest = hash_of(sorted(digests))
            group = self._earlier_group = entities.keyed(Group, request.session, [key]).get(key)
            if group and group.digest != self._group_digest:
                for live in filter(None, map(self._jobs.live.get, group.members)):
                    raise _conflict(key, f"{group.id}, where {live.id}", live)
        else:
            self._keys = [key]
        earlier = entities.keyed(Job, request.session, self._keys)
        fates: dict[tuple[str | None, ...], Fate] = {}
        for place, item_key in enumerate(self._keys):
            if (job := earlier.get(item_key)) is None:
                continue
            if job.spec.digest != digests[place]:
                if job.ending is None:
                    raise _conflict(key, f"{job.id}, which", job)
                continue
            if (runs := (job.run, *job.others)) not in fates:
                held = any(map(self._sessions.is_open, runs))
                fates[runs] = "open" if held else self._sessions.fate(job.run)
            if (choice := resumption(job, fates[runs])) != "afresh":
                self._found[place] = (job, choice)
        self._earlier_runs = {job.run for job in earlier.values()}

    def emit(self, draft: Draft, label: str, *, detached: bool = False) -> Started:
        core, request, found = self._core, self._request, self._found
        fresh = iter(core.entities.new_ids(Job, self._count - len(found)))
        ids = [found[p][0].id if p in found else next(fresh) for p in range(self._count)]
        group = self._emit_group(ids, label)
        unstarted = len(found) < self._count or any(
            choice == "again" or job.status == "queued" for job, choice in found.values()
        )
        waits = core.service(Waits)
        after = waits.create(self._after, request.session).id if self._after and unstarted else None
        terms = Terms(
            request.timeout_s, request.retries, request.backoff_s, after, request.pool, group,
            request.limit, detached, request.lasting, request.max_output,
        )  # fmt: skip
        admitted, elsewhere = [], []
        for place, id in enumerate(ids):
            if place in found:
                job, choice = found[place]
                if self._join(job, choice, terms):
                    admitted.append(job)
                if job.ending or job.run != request.run:
                    elsewhere.append(id)
            elif self._digests is None:
                admitted.append(core.emit(draft(id, place, terms, None, None)))
            else:
                event = draft(id, place, terms, self._keys[place], self._digests[place])
                admitted.append(core.emit(event))
        for run in self._earlier_runs:
            self._sessions.continue_from(run, request.run)
        if self._into:
            add_members(core, self._into, ids)
        self._jobs.admit(admitted)
        if after:
            self._jobs.guard(after)
        return Started(ids, group, elsewhere)

    def _emit_group(self, ids: list[str], label: str) -> str | None:
        request, earlier = self._request, self._earlier_group
        if not request.batch:
            return request.group
        if earlier and not earlier.deleted and list(earlier.members) == ids:
            self._core.emit(GroupJoined(earlier.id, request.run))
            return earlier.id
        id = self._core.entities.new_id(Group)
        self._core.emit(
            GroupCreated(
                id, request.session, request.label or label, tuple(ids), request.run, request.key,
                self._group_digest,
            )
        )  # fmt: skip
        return id

    def _join(self, job: Job, choice: Literal["join", "again"], terms: Terms) -> bool:
        """Returns whether the job is live, and must be queued under its new terms."""
        run, is_open = self._request.run, self._sessions.is_open
        if choice == "again":
            self._core.emit(JobRetried(job.id, terms, run))
            return True
        if job.is_hosted and job.ending is None and job.run != run:
            run, terms = job.run, job.terms  # It stays with the process that runs it.
        elif job.ending or job.attempt or job.sent:
            terms = evolve(terms, after=job.terms.after, timeout_s=job.terms.timeout_s)
        if job.terms.detached or job.terms.lasting:
            detached = terms.detached or job.terms.detached
            terms = evolve(terms, detached=detached, lasting=terms.lasting or job.terms.lasting)
        attached = {self._request.run, job.run, *job.others} - {run}
        others = tuple(sorted(each for each in attached if each and is_open(each)))
        self._core.emit(JobJoined(job.id, terms, run, others))
        return job.ending is None


def _conflict(key: str, what: str, job: Job) -> KeyConflictError:
    return KeyConflictError(
        f"Key {key!r} already names {what} is {job.status}: {job.label[:200]!r}. Use a new key, "
        "pass the same arguments to join it, or cancel it first."
    )
