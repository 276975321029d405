"""The parts of a runtime's and a session's handles that find jobs, and group them."""

from typing import Any

from callboard.client.client import Client
from callboard.client.parts import RuntimePart, SessionPart
from callboard.jobs.groups.ops import create_group, get_group_info
from callboard.jobs.handles.group import Group, GroupBlock
from callboard.jobs.handles.job import Job
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import PAGE, list_jobs
from callboard.jobs.statuses import JobStatus
from callboard.waits.conditions import Handle, ids_of
from callboard.waits.events import Mode

Statuses = JobStatus | list[JobStatus] | None


class FindsJobs(RuntimePart):
    async def job(self, id: str) -> Job[Any]:
        """The handle of the job with this `id`. It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: There is no such job, or it has been pruned.
        """
        await (job := Job[Any](self._client, id)).info()
        return job

    async def group(self, id: str) -> Group[Any]:
        """The handle of the group with this `id`. It saves nothing, so it is safe to cancel.

        Raises:
            NotFoundError: There is no such group, or it has been deleted or pruned.
        """
        return Group(self._client, id, (await self._client.call(get_group_info(id))).session)

    async def jobs(self, status: Statuses = None, *, last: int | None = None) -> list[JobInfo]:
        """The jobs of every session, oldest first. It saves nothing, so it is safe to cancel.

        Args:
            status: Only those with this status, or with one of these.
            last: Only the newest so many.
        """
        return await find_jobs(self._client, None, status, last)


class HasJobs(SessionPart):
    async def jobs(self, status: Statuses = None, *, last: int | None = None) -> list[JobInfo]:
        """The jobs of this session and its descendants, oldest first.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            status: Only those with this status, or with one of these.
            last: Only the newest so many.
        """
        return await find_jobs(self._client, self.name, status, last)

    def group(
        self, label: str, *, mode: Mode = "all", limit: int | None = None, check: bool = False
    ) -> GroupBlock:
        """An `async with` block that waits, at its end, for the jobs started in it.

        The group is saved when the block is entered. An exception or a cancel in the block cancels
        all its jobs.

        Args:
            label: What to call the group in listings.
            mode: `all` waits until every job has settled. `any` waits for one success, and
                cancels the rest.
            limit: How many of its jobs may run at once.
            check: In mode `all`, the first failure cancels the rest.

        Raises:
            JobError: At the block's end, if `check` met a failure, or `any` met no success.
        """
        return GroupBlock(self._client, self.name, label, mode, limit, check)

    async def create_group(self, label: str, *jobs: Handle | str) -> Group[Any]:
        """Put a label over jobs that already exist.

        The group is saved when this returns. A cancelled call may still have made it.

        Args:
            label: What to call the group in listings.
            jobs: Handles or ids. A group stands for its present members.

        Raises:
            NotFoundError: One of the jobs does not exist.
        """
        request = create_group(
            session=self.name, label=label, jobs=ids_of(jobs), run=self._client.run
        )
        return Group(self._client, await self._client.call(request), self.name)


async def find_jobs(
    client: Client, session: str | None, status: Statuses, last: int | None
) -> list[JobInfo]:
    """Oldest first."""
    found: list[JobInfo] = []
    statuses = [status] if isinstance(status, str) else status
    while last is None or len(found) < last:
        limit = PAGE if last is None else min(PAGE, last - len(found))
        before = found[-1].id if found else None
        page = await client.call(
            list_jobs(session=session, status=statuses, before=before, limit=limit)
        )
        found += page
        if len(page) < limit:
            break
    return found[::-1]
