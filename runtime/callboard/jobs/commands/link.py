"""The actor that keeps a connection to the keeper. Its mailbox is what waits to be written."""

import socket
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson
import trio

from callboard.jobs.commands.dial import dial
from callboard.keeper import MAX_COMMANDS, PROTOCOL
from callboard.keeper.log import line
from callboard.kernel.actor import Actor, RestartBudget
from callboard.kernel.scopes import open_background

if TYPE_CHECKING:
    from callboard.jobs.commands.service import Commands

Message = dict[str, Any]


class KeeperLink(Actor[Message]):
    """Each connection has a new mailbox, so what is meant for a dead keeper goes nowhere."""

    kind = "keeper"
    budget = RestartBudget(restarts=4)
    capacity = 32 * MAX_COMMANDS

    def __init__(self, commands: "Commands") -> None:
        supervisor = commands.core.supervisor
        super().__init__(supervisor, supervisor.root, "")
        self._commands = commands
        self.protocol = PROTOCOL

    async def run(self) -> None:
        while True:
            reach = partial(dial, self._commands.folder, self._commands.core.store.scratch)
            connection, instance, self.protocol = await trio.to_thread.run_sync(reach)
            with connection:
                await self._converse(connection, instance)

    def gave_up(self, error: Exception) -> None:
        self.supervisor.start("keeper", partial(self._commands.quit, error), name="clean-up")

    async def _converse(self, connection: socket.socket, instance: str) -> None:
        stream = trio.SocketStream(trio.socket.from_stdlib_socket(connection))
        async with stream, open_background() as nursery:
            try:
                await self._commands.take_over(instance)
                nursery.start_soon(self._talk, stream)
                await self._listen(stream)
            finally:
                self.mailbox.close()
                self.mailbox = self.new_mailbox()
                self._commands.disconnected()

    async def _talk(self, stream: trio.SocketStream) -> None:
        with suppress(trio.BrokenResourceError):  # The listener meets the same end.
            while True:
                messages: list[Any] = await self.mailbox.receive()
                # Not orjson, which refuses a path that is not UTF-8.
                await stream.send_all(b"".join(map(line, messages)))

    async def _listen(self, stream: trio.SocketStream) -> None:
        rest = b""
        with suppress(trio.BrokenResourceError):
            while data := await stream.receive_some(1 << 18):
                *lines, rest = (rest + data).split(b"\n")
                self._commands.hear([orjson.loads(text) for text in lines])
