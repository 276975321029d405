from typing import Any

from pydantic import Field

from callboard.agents.todos.ops import (
    Changed,
    archive_todos,
    change_pin,
    create_todos,
    list_todos,
    update_todo,
)
from callboard.agents.todos.state import row
from callboard.agents.todos.values import archive_row
from callboard.agents.tools.tool import (
    Arguments,
    Reply,
    ToolContext,
    as_data,
    built_in,
    fitting,
    page_of,
)
from callboard.jobs.tools import Cursor
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.secrets import brief
from callboard.kernel.text import count

PROMPT = """\
Todos: for work of several steps, list them with todo_create and keep one active. Close each with \
evidence, using activate_next. Archive the board between phases. Pin a rule or fact that must \
never be forgotten."""


class TodoList(Arguments):
    archived: bool = Field(default=False, description="List the archives.")
    generation: int | None = Field(default=None, ge=0, description="Show this archive.")
    cursor: Cursor = 0


@built_in("todos", "none", repeatable=True)
async def todo_list(ctx: ToolContext, args: TodoList) -> Reply:
    """Your todos, or your archives of them."""
    board = await ctx.client.call(list_todos(session=ctx.session, generation=args.generation))
    if args.generation:
        head, lines = f"Archive {args.generation}:", [row(todo) for todo in board.todos]
    elif args.archived:
        head = "Archives:" if board.archives else "There are no archives."
        lines = [archive_row(each) for each in board.archives]
    else:
        head, lines = board.status_line, [row(todo) for todo in board.todos]
    return Reply(f"{head}\n{page_of(lines, args.cursor, 'todo_list')}".strip(), as_data(board))


@built_in("todos", "adds", like=create_todos)
async def todo_create(ctx: ToolContext, args: Any) -> Reply:
    """Add todos."""
    return _reply(await ctx.client.call(create_todos(session=ctx.session, todos=args.todos)))


@built_in("todos", "adds", repeatable=True, like=update_todo)
async def todo_update(ctx: ToolContext, args: Any) -> Reply:
    """Change a todo. Making one active returns the other to pending."""
    return _reply(await ctx.client.call(update_todo(session=ctx.session, **dict(args))))


@built_in("todos", "adds", like=archive_todos)
async def todo_archive(ctx: ToolContext, args: Any) -> Reply:
    """Move your todos to a numbered archive, to begin a new phase."""
    if args.restore and (args.keep_open or args.label):
        raise InvalidInputError("Nothing was done: restore takes neither keep_open nor a label.")
    changed = await ctx.client.call(archive_todos(session=ctx.session, **dict(args)))
    return _reply(changed, rows=bool(args.restore))


class PinText(Arguments):
    text: str


@built_in("todos", "adds", repeatable=True)
async def pin(ctx: ToolContext, args: PinText) -> Reply:
    """Pin a short rule or fact. You see it verbatim on every turn; only a person can unpin it."""
    pins = await ctx.client.call(change_pin(session=ctx.session, text=args.text))
    return Reply(f"Pinned. You have {count(len(pins), 'pin')}.", {"pins": pins})


def _reply(changed: Changed, *, rows: bool = True) -> Reply:
    width = max(8, 1000 // max(1, len(changed.todos)))
    lines = [f"{todo.id} [{todo.status}] {brief(todo.title, width)}" for todo in changed.todos]
    if len(shown := fitting(lines)) < len(lines):
        shown.append("[todo_list shows the rest]")
    return Reply("\n".join([*shown * rows, *changed.notes, changed.status_line]), as_data(changed))
