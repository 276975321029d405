"""A session's round. A request that names no `session` is a person's."""

from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.tasks import rounds
from callboard.tasks.documents import facts, meta
from callboard.tasks.folder import Folder
from callboard.tasks.history.values import Restored
from callboard.tasks.ops.naming import About, Number, Once, TaskName, change, locate, noted
from callboard.tasks.rounds import Lines, Round
from callboard.tasks.service import Tasks
from callboard.tasks.values import Briefing, Saved


@operation("task.advance")
async def advance_task(core: Core, *, task: TaskName, session: SessionName) -> Briefing:
    """Take the lock, or renew it, and get all that is needed to go on."""
    core.service(Sessions).check(session)
    return await change(core, task, lambda folder: rounds.advance(folder, session))


@operation("task.save")
async def save_task(
    core: Core, *, task: TaskName, session: SessionName | None = None, round: Round, once: Once = ""
) -> Saved:
    """Record a round, take a snapshot and give up the lock: all of that, or none."""
    tasks, path = core.service(Tasks), await locate(core, task)
    began = tasks.began(path, session)

    def save(folder: Folder) -> Saved:
        if version := folder.version_made_by(once):
            return rounds.saved_before(folder, round, version)
        rounds.check_may_save(folder, session, began)
        return rounds.save(folder, round, session, once)

    return await tasks.change(path, save)


class FreezeFacts(About[list[str]]):
    """Append bare facts to a section of `frozen.md`. Replies with those that were new."""

    op: ClassVar[str] = "task.freeze"
    session: SessionName | None = None
    facts: Annotated[Lines, Field(min_length=1)]
    section: Annotated[str, Field(pattern=r"[^\s#]", max_length=200)] | None = None


async def freeze_facts(core: Core, request: FreezeFacts) -> list[str]:
    def freeze(folder: Folder) -> list[str]:
        if request.session:
            folder.check_hold(request.session)
        day = meta.stamp(folder.setting.now)[:10]
        text, added = facts.add(folder["frozen"], request.facts, request.section, day)
        folder.commit({"frozen.md": text})
        return added

    return await change(core, request.task, freeze, noted("froze"))


@operation("task.restore")
async def restore_task(
    core: Core,
    *,
    task: TaskName,
    session: SessionName | None = None,
    version: Number,
    outside: bool = False,
    once: Once = "",
) -> Restored:
    """Save the present as a version, then make the workspace what it was at an earlier one."""
    tasks, path = core.service(Tasks), await locate(core, task)
    restore = partial(
        rounds.restore, version=version, lineage=session, once=once,
        began=tasks.began(path, session), outside=outside,
    )  # fmt: skip
    return await tasks.change(path, restore, noted("restored"))
