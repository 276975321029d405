"""A session's round. A request that names no `session` is a person's."""

from functools import partial

from callboard.kernel.core import Core
from callboard.kernel.methods import method
from callboard.kernel.operations import operation
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.tasks import rounds
from callboard.tasks.documents import meta
from callboard.tasks.documents.facts import add as add_facts
from callboard.tasks.folder import Folder
from callboard.tasks.history.values import Restored
from callboard.tasks.ops.naming import Facts, Number, Once, Section, TaskName, change, locate, noted
from callboard.tasks.rounds import Round, Undoing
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


@method("Task.freeze", spread="facts")
@operation("task.freeze")
async def freeze_facts(
    core: Core,
    task: TaskName,
    facts: Facts,
    *,
    session: SessionName | None = None,
    section: Section | None = None,
) -> list[str]:
    """Settle bare facts. Reasons, consequences and guesses are refused.

    The reply has those that were new.

    Args:
        facts: Each a thing, its value and the source.
        section: A heading of frozen.md.

    Raises:
        StaleError: Another session holds the task.
    """

    def freeze(folder: Folder) -> list[str]:
        if session:
            folder.check_hold(session)
        day = meta.stamp(folder.setting.now)[:10]
        text, added = add_facts(folder["frozen"], facts, section, day)
        folder.commit({"frozen.md": text})
        return added

    return await change(core, task, freeze, noted("froze"))


@method("Task.restore", without=("agreed",))
@operation("task.restore")
async def restore_task(
    core: Core,
    task: TaskName,
    version: Number,
    *,
    session: SessionName | None = None,
    outside: bool = False,
    agreed: Undoing | None = None,
    once: Once = "",
) -> Restored:
    """Save the present as a version, then make the workspace what it was at an earlier one.

    Args:
        version: The one to bring back.
        outside: Also its files outside the workspace.
        agreed: With this, the restore is refused if it would undo anything else.

    Raises:
        NotFoundError: There is no such version.
        StaleError: Another session holds the task.
    """
    tasks, path = core.service(Tasks), await locate(core, task)
    restore = partial(
        rounds.restore,
        version=version,
        lineage=session,
        once=once,
        began=tasks.began(path, session),
        outside=outside,
        agreed=agreed,
    )
    return await tasks.change(path, restore, noted("restored"))
