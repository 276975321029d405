from typing import Annotated

from cyclopts import Parameter

from callboard.agents.todos.state import row
from callboard.agents.todos.values import Board, archive_row
from callboard.cli import options
from callboard.cli.asking import ask_owner_for
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.text import plain, print_json
from callboard.kernel.store import require
from callboard.sessions import DEFAULT_SESSION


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
    edits = [(text, remove) for text, remove in ((unpin, True), (pin, False)) if text is not None]
    board = None
    if not edits:
        board = ask_owner_for(Board, store, "todo.list", session=name, generation=generation)
    board = board or _from_runtime(store, name, generation, edits)
    if json:
        print_json(board)
        return
    if generation:
        lines = [row(todo) for todo in board.todos]
    elif archived:
        lines = [archive_row(each) for each in board.archives]
    else:
        lines = board_lines(board)
    print("\n".join(map(plain, lines)) or "No archives.")


def _from_runtime(
    store: str, session: str, generation: int | None, edits: list[tuple[str, bool]]
) -> Board:
    """Each of `edits` is a pin's text, and whether to remove it."""
    import trio

    from callboard.agents.todos.ops import change_pin, list_todos
    from callboard.client.opening import connect, look_at

    changes = [change_pin(session=session, text=text, remove=remove) for text, remove in edits]
    if changes:
        refuse_inside_a_job("Changing pins")

    async def act() -> Board:
        async with connect(require(store)) if changes else look_at(store) as runtime:
            for change in changes:
                await runtime._client.call(change)
            return await runtime._client.call(list_todos(session=session, generation=generation))

    return trio.run(act)


def board_lines(board: Board) -> list[str]:
    return [*(f"pinned: {pin}" for pin in board.pins), *map(row, board.todos), board.status_line]
