"""`callboard task`: work that outlives every session."""

import os
import sys
from functools import partial
from typing import Annotated

import trio
from cyclopts import App, Parameter

from callboard.cli.options import seconds_of
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.subcommands import SHARED, Shared
from callboard.cli.text import plain
from callboard.client.opening import look_at
from callboard.client.runtime import Runtime
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.tasks.cli import views
from callboard.tasks.cli.arguments import NO_MORE, Name, Next, Round, Summary, many, path
from callboard.tasks.cli.holder import as_holder, author, on_task
from callboard.tasks.events import TaskStatus
from callboard.tasks.handles import Task
from callboard.tasks.values import Briefing, Deletion, LibraryInfo, Passage, TaskInfo

app = App(name="task")


@app.default
@app.command(name="list")
def list_tasks(*, shared: Shared = SHARED) -> None:
    """List the tasks."""
    shared.look(Runtime.tasks, views.tasks)


@app.command
def create(
    name: Annotated[str, Parameter(help="Its name, in any script.")],
    /,
    goal: Annotated[str, Parameter(help="With how to tell that it is met.")],
    *,
    workspace: Annotated[str | None, path("An existing folder; by default a new one.")] = None,
    next: Next = None,
    item: Annotated[list[str] | None, many("An item for the checklist")] = None,
    ref: Annotated[list[str] | None, path("A path to keep a copy of; repeat it.")] = None,
    shared: Shared = SHARED,
) -> None:
    """Make a task, with a first snapshot of its workspace."""

    async def act(runtime: Runtime) -> TaskInfo:
        maker = runtime if (by := author(shared)) is None else await runtime.session(by)
        task = await maker.create_task(
            name, goal, workspace=workspace, next=next, items=item, references=ref or ()
        )
        return await task.info()

    shared.change(act, views.created, creating=True)


@app.command
def show(name: Name, /, *, shared: Shared = SHARED) -> None:
    """Show what advance would, and take no lock."""
    shared.look(on_task(name, Task.briefing), views.briefing)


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
    round: Round = NO_MORE,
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
    round: Round = NO_MORE,
    shared: Shared = SHARED,
) -> None:
    """Save for the last time, and write a suggestion of lessons to keep."""
    save(name, summary, round=round, status="completed", shared=shared)


@app.command
def freeze(
    name: Name,
    /,
    *facts: Annotated[str, Parameter(help="Each a thing, its value and the source.")],
    section: Annotated[str | None, Parameter(help="A heading of frozen.md.")] = None,
    shared: Shared = SHARED,
) -> None:
    """Settle bare facts. Reasons, consequences and guesses are refused."""
    if not facts:
        raise InvalidInputError("Give the facts to freeze, after the task's name.")
    shared.change(
        on_task(name, lambda task: task.freeze(*facts, section=section), author(shared)),
        lambda added: [plain(f"Froze: {each}") for each in added] or ["Nothing was new."],
    )


@app.command
def unfreeze(
    name: Name,
    words: Annotated[str, Parameter(help="Words that only one frozen entry has.")],
    /,
    *,
    shared: Shared = SHARED,
) -> None:
    """Remove a frozen entry."""
    refuse_inside_a_job("Unfreezing a fact")
    shared.change(
        on_task(name, lambda t: t.unfreeze(words)), lambda f: [plain(f"Unfroze: {f.text}")]
    )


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


@app.command
def pause(name: Name, /, *, shared: Shared = SHARED) -> None:
    """Mark a task as paused."""
    status(name, "paused", shared=shared)


@app.command
def resume(name: Name, /, *, shared: Shared = SHARED) -> None:
    """Mark a task as active."""
    status(name, "active", shared=shared)


@app.command
def unlock(name: Name, /, *, shared: Shared = SHARED) -> None:
    """Break the lock, whoever holds it."""
    refuse_inside_a_job("Breaking a task's lock")
    shared.change(on_task(name, Task.unlock), views.headline)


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


@app.command
def versions(
    name: Name,
    /,
    *,
    last: Annotated[int, Parameter(name=("--last", "-n"), help="How many; 50 by default.")] = 50,
    shared: Shared = SHARED,
) -> None:
    """List the versions, newest first."""
    shared.look(on_task(name, lambda task: task.versions(last=last)), views.versions)


@app.command
def diff(
    name: Name,
    old: Annotated[int, Parameter(help="A version.")],
    new: Annotated[int | None, Parameter(help="By default the workspace as it is now.")] = None,
    /,
    *,
    shared: Shared = SHARED,
) -> None:
    """Show how the workspace differs between two versions."""
    shared.look(on_task(name, lambda task: task.diff(old, new)), views.diff)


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
