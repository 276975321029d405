from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.agents.todos.ops import Board, change_pin, list_todos
from callboard.agents.todos.state import row
from callboard.cli import options
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.text import plain, print_json
from callboard.client.opening import connect, look_at
from callboard.client.runtime import DEFAULT_SESSION
from callboard.kernel.store import require
from callboard.kernel.text import count


def todos(
    *,
    archived: Annotated[bool, Parameter(help="List the archives.")] = False,
    generation: Annotated[int | None, Parameter(help="Show the todos of this archive.")] = None,
    pin: Annotated[str | None, Parameter(help="Have the model see this on every turn.")] = None,
    unpin: Annotated[str | None, Parameter(help="Remove the pin with exactly this text.")] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    name = session or DEFAULT_SESSION
    changes = [
        change_pin(session=name, text=text, remove=remove)
        for text, remove in ((unpin, True), (pin, False))
        if text is not None
    ]
    if changes:
        refuse_inside_a_job("Changing pins")

    async def act() -> Board:
        async with connect(require(store)) if changes else look_at(store) as runtime:
            for change in changes:
                await runtime._client.call(change)
            return await runtime._client.call(list_todos(session=name, generation=generation))

    board = trio.run(act)
    if json:
        print_json(board)
        return
    if generation:
        lines = [row(todo) for todo in board.todos]
    elif archived:
        lines = [
            f"generation {each.generation}: {count(each.count, 'todo')} {each.label}".strip()
            for each in board.archives
        ]
    else:
        lines = board_lines(board)
    print("\n".join(map(plain, lines)) or "No archives.")


def board_lines(board: Board) -> list[str]:
    return [*(f"pinned: {pin}" for pin in board.pins), *map(row, board.todos), board.status_line]
