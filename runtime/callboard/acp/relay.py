"""Carries MCP between an agent and whichever runtime drives it, through the files of a folder.

An agent starts its MCP server once, and some never start it again. So that server must outlive
the runtime, and be small, as each session has one. It is a few lines of shell.

    NAME.asked   a line from the agent; the FIFO `bell` is then rung
    NAME.begun   the same, once its tool may have had an effect
    NAME.reply   the answer; its name then goes into the FIFO `PID`, and the shell removes it

NAME is PID-NUMBER, for one of perhaps several shells. Each change is one rename, so a runtime that
is killed leaves a folder from which the next can go on.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import trio
from attrs import define

from callboard.acp.wire import Json, decode, encode

# It holds both FIFOs open for reading and writing, so that neither minds who else is there.
_SHELL = r"""
cd "$1" && command -p mkfifo $$ && exec 3<>bell 4<>$$ 5<$$ || exit
while read -r name; do
    [ ! -e "$name" ] || { command -p cat "$name" && command -p rm "$name"; }
done <&5 4>&- &
number=0
while IFS= read -r line; do
    number=$((number + 1))
    printf '%s\n' "$line" >$$-$number.asked
    echo >&3
done
"""


@define
class Letter:
    """One message from the agent."""

    path: Path
    message: Json

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def sender(self) -> str:
        return self.name.partition("-")[0]

    @property
    def has_begun(self) -> bool:
        return self.path.suffix == ".begun"

    def begin(self) -> None:
        with suppress(FileNotFoundError):  # The folder goes when the agent's process has ended.
            self.path = self.path.rename(self.path.with_suffix(".begun"))

    def answer(self, reply: Json) -> None:
        with suppress(FileNotFoundError):
            (draft := self.path.with_suffix(".draft")).write_bytes(encode(reply))
            _deliver(draft.rename(self.path.with_suffix(".reply")))

    def drop(self) -> None:
        self.path.unlink(missing_ok=True)


class Relay:
    def __init__(self, parent: Path) -> None:
        self._folder = parent / "mcp"
        self.argv = ("/bin/sh", "-c", _SHELL, "callboard-mcp", str(self._folder))

    def reset(self) -> None:
        """For a new process of the agent's."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(0o700, parents=True)
        os.mkfifo(self._folder / "bell", 0o600)

    async def open(self, letters: trio.MemorySendChannel[Letter]) -> None:
        """Send each of the agent's unanswered messages once, for as long as the folder is there."""
        with suppress(FileNotFoundError):
            bell = os.open(self._folder / "bell", os.O_RDWR | os.O_NONBLOCK)
            async with trio.lowlevel.FdStream(bell) as rings:
                for reply in self._listed(".reply"):
                    _deliver(reply)
                taken = set[str]()
                while True:
                    waiting = self._listed(".asked", ".begun")
                    taken &= {path.stem for path in waiting}
                    for path in (path for path in waiting if path.stem not in taken):
                        if (line := path.read_bytes()).endswith(b"\n"):  # Or its ring is to come.
                            taken.add(path.stem)
                            await letters.send(Letter(path, decode(line)))
                    await rings.receive_some()

    def _listed(self, *suffixes: str) -> list[Path]:
        """In the order in which each shell wrote them."""
        found = (path for path in self._folder.iterdir() if path.suffix in suffixes)
        return sorted(found, key=lambda path: (len(path.stem), path.stem))


def _deliver(reply: Path) -> None:
    """Safe to repeat."""
    for suffix in (".asked", ".begun"):
        reply.with_suffix(suffix).unlink(missing_ok=True)
    with suppress(OSError):  # That shell has ended.
        fifo = os.open(reply.with_name(reply.stem.partition("-")[0]), os.O_WRONLY | os.O_NONBLOCK)
        with open(fifo, "wb", buffering=0) as names:
            names.write(f"{reply.name}\n".encode())
