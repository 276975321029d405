"""Work on Trio that goes on between a workflow's calls, and ends before its hold does."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from callboard.client.hosts.future import Future

if TYPE_CHECKING:
    from callboard.workflows.host.execution import Execution


class Beside:
    def __init__(self, execution: "Execution", work: Callable[[], Awaitable[None]]) -> None:
        self._loop, self.ended = execution.loop, Future[None]()

        async def run() -> None:
            try:
                await work()
            finally:
                execution.beside.discard(self)
                self.ended.set()

        execution.beside.add(self)
        self.cancel = execution.host.submit(run, Future[None]())

    async def stop(self) -> None:
        """For the workflow's code. It returns once the work has cleaned up."""
        self.cancel()
        with self._loop.shielded():
            await self._loop.wait(self.ended)
