"""What the commands with subcommands share: their options, and showing one operation's reply.

The runtime is imported only when it is used, since a command may do without it: see `asking.py`.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json, table
from callboard.kernel.store import require

if TYPE_CHECKING:
    from callboard.client.runtime import Runtime

T = TypeVar("T")
Act = Callable[["Runtime"], Awaitable[T]]
Lines = Callable[[T], Iterable[str]]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Shared:
    store: options.Store = options.DEFAULT_STORE
    session: options.Session = None
    json: options.Json = False

    def look(self, act: Act[T], lines: Lines[T]) -> None:
        import trio

        from callboard.client.opening import look_at

        async def main() -> None:
            async with look_at(self.store) as runtime:
                self.show(await act(runtime), lines)

        trio.run(main)

    def change(self, act: Act[T], lines: Lines[T], *, creating: bool = False) -> None:
        import trio

        from callboard.client.opening import connect

        async def main() -> None:
            async with connect(self.store if creating else require(self.store)) as runtime:
                self.show(await act(runtime), lines)

        trio.run(main)

    def show(self, value: T, lines: Lines[T]) -> None:
        if self.json:
            print_json(value)
        else:
            print(plain("\n".join(lines(value)), lines=True))


SHARED = Shared()


def listing(head: str, rows: Iterable[Iterable[object]], empty: str) -> list[str]:
    """A table in which each cell stays on its line."""
    cells = [[plain(str(cell), 200) or "-" for cell in row] for row in rows]
    return table([head.split(), *cells]) if cells else [empty]
