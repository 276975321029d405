"""`callboard task`: work that outlives every session."""

import os
import sys
from functools import partial
from typing import Annotated

import trio
from cyclopts import App, Parameter

from callboard.cli.derived import Commands
from callboard.cli.options import seconds_of
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.subcommands import SHARED, Shared
from callboard.client.opening import look_at
from callboard.client.runtime import Runtime
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.tasks.cli import views
from callboard.tasks.cli.arguments import NO_MORE, Name, RoundFlags, Summary, path
from callboard.tasks.cli.holder import as_author, as_author_of, as_holder, on_task
from callboard.tasks.cli.listing import list_tasks
from callboard.tasks.events import TaskStatus
from callboard.tasks.handles import Task
from callboard.tasks.ops.keeping import create_task
from callboard.tasks.ops.looking import diff_versions, get_task, list_versions
from callboard.tasks.ops.steering import steer_task, unfreeze_fact
from callboard.tasks.ops.working import freeze_facts
from callboard.tasks.values import Briefing, Deletion, LibraryInfo, Passage

app = App(name="task")
commands = Commands(app, {"task": "NAME"})

app.default(app.command(list_tasks, name="list"))
commands.add(
    "create",
    create_task,
    views.created,
    spelled={"goal": "GOAL --goal", "items": "--item", "references": "--ref"},
    supply=as_author,
    creating=True,
)
commands.add("show", get_task, views.briefing, help="Show what advance would, and take no lock.")


@app.command
def get(
    name: Name,
    /,
    *documents: Annotated[str, Parameter(help="Such as goal or log. With none, list them.")],
    lines: Annotated[str | None, Parameter(help="Only these, as in 120-180.")] = None,
    grep: Annotated[str | None, Parameter(help="Only lines that match this pattern.")] = None,
    shared: Shared = SHARED,
) -> None:
    """List a task's documents, or print some."""

    async def read(task: Task) -> list[Passage]:
        return [await task.read(each, lines=lines, grep=grep) for each in documents]

    if documents:
        shared.look(on_task(name, read), views.passages)
    elif lines is not None or grep is not None:
        raise InvalidInputError("With --lines or --grep, name a document, such as log.")
    else:
        shared.look(on_task(name, Task.documents), views.documents)


@app.command
def advance(name: Name, /, *, shared: Shared = SHARED) -> None:
    """Lock a task for --session or this terminal, and show all that is needed to go on."""

    async def take(task: Task) -> Briefing:
        before, briefing = (await task.info()).hold, await task.advance()
        if shared.session is None and (hold := briefing.task.hold):
            already = " already" * bool(before and before.since == hold.since)
            how = f"To save it from elsewhere, add --session {hold.session}"
            print(f"This terminal{already} holds the task. {how}", file=sys.stderr)
        return briefing

    shared.change(as_holder(shared, name, take), views.briefing)


@app.command
def save(
    name: Name,
    /,
    summary: Summary,
    *,
    round: RoundFlags = NO_MORE,
    status: Annotated[TaskStatus | None, Parameter(help="Its state from now on.")] = None,
    shared: Shared = SHARED,
) -> None:
    """Record a round, take a snapshot of the workspace, and unlock."""
    act = as_holder(shared, name, lambda t: t.save(summary, status=status, **round.options()))
    shared.change(act, views.saved)


@app.command
def complete(
    name: Name,
    /,
    summary: Summary = "Completed.",
    *,
    round: RoundFlags = NO_MORE,
    shared: Shared = SHARED,
) -> None:
    """Save for the last time, and write a suggestion of lessons to keep."""
    save(name, summary, round=round, status="completed", shared=shared)


commands.add(
    "freeze", freeze_facts, views.froze, spelled={"facts": "FACTS..."}, supply=as_author_of
)
commands.add("unfreeze", unfreeze_fact, views.unfroze, persons_only="Unfreezing a fact")


@app.command
def status(
    name: Name,
    state: Annotated[TaskStatus | None, Parameter(help="With none, only show it.")] = None,
    /,
    *,
    shared: Shared = SHARED,
) -> None:
    """Show a task's state, or set it."""
    if state is None:
        shared.look(on_task(name, Task.info), views.headline)
    else:
        shared.change(on_task(name, lambda task: task.set_status(state)), views.headline)


steer = partial(
    commands.add, operation=steer_task, lines=views.headline, without=("status", "unlock")
)
steer("pause", help="Mark a task as paused.", fixed={"status": "paused"})
steer("resume", help="Mark a task as active.", fixed={"status": "active"})
steer(
    "unlock",
    help="Break the lock, whoever holds it.",
    fixed={"unlock": True},
    persons_only="Breaking a task's lock",
)


@app.command
def refs(
    name: Name,
    /,
    *paths: Annotated[str, path("To copy into the task, or to copy again.")],
    refresh: Annotated[bool, Parameter(help="Copy all that it has again.")] = False,
    shared: Shared = SHARED,
) -> None:
    """List a task's references, add some, or refresh them."""
    if paths and refresh:
        raise InvalidInputError("--refresh copies them all again, so name no path.")
    if paths or refresh:
        shared.change(on_task(name, lambda task: task.add_references(*paths)), views.references)
    else:
        shared.look(on_task(name, Task.references), views.references)


commands.add(
    "versions", list_versions, views.versions, spelled={"last": "--last -n"}, without=("upto",)
)
commands.add("diff", diff_versions, views.diff)


@app.command
def restore(
    name: Name,
    version: Annotated[int, Parameter(help="The one to bring back.")],
    /,
    *,
    outside: Annotated[bool, Parameter(help="Also its files outside the workspace.")] = False,
    shared: Shared = SHARED,
) -> None:
    """Save the present as a version, then make the workspace what it was at an earlier one."""
    if outside:
        refuse_inside_a_job("Restoring files outside the workspace")
    act = as_holder(shared, name, lambda task: task.restore(version, outside=outside))
    shared.change(act, partial(views.restored, version))


@app.command
def delete(
    name: Name,
    /,
    *,
    yes: Annotated[bool, Parameter(help="Do not ask.")] = False,
    shared: Shared = SHARED,
) -> int:
    """Delete a task with its versions, and its workspace if it made that. It asks first."""
    refuse_inside_a_job("Deleting a task")

    async def look() -> tuple[str, Deletion]:
        async with look_at(shared.store) as runtime:
            task = await runtime.task(name)
            return task.id.removeprefix("task:"), await task.plan_deletion()

    slug, plan = trio.run(look)
    if not yes:
        print("\n".join(views.deletion(plan, "Will remove", "Will keep")), file=sys.stderr)
        if not (os.isatty(0) and os.isatty(2)):
            raise CallboardError("Deleting a task asks first. Use a terminal, or add --yes.")
        print("This cannot be undone. Delete? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
            print("Nothing was deleted.", file=sys.stderr)
            return 1
    act = on_task(slug, lambda task: task.delete(plan))
    shared.change(act, lambda done: views.deletion(done, "Removed", "Kept"))
    return 0


@app.command
def config(
    *,
    library: Annotated[str | None, path("The folder of tasks. Stores may share one.")] = None,
    workspaces: Annotated[str | None, path("Where new workspaces are made.")] = None,
    lock_for: Annotated[str | None, Parameter(help="How long a lock lasts, as in 12h.")] = None,
    shared: Shared = SHARED,
) -> None:
    """Show the store's settings for tasks, or change them."""
    seconds = None if lock_for is None else seconds_of(lock_for, "a time")

    async def act(runtime: Runtime) -> LibraryInfo:
        return await runtime.configure_tasks(
            library=library, workspaces=workspaces, lock_for=seconds
        )

    if library is workspaces is lock_for is None:
        shared.look(act, views.library)
    else:
        refuse_inside_a_job("Changing the settings for tasks")
        shared.change(act, views.library, creating=True)
