"""Prints what jobs wrote, each stream to its own: cleaned for a terminal, or else as it is.

With `--retries`, a pipe or a file gets only the last attempt's output, except with `--line-buffer`.
That follows as many jobs as `-j` allows, up to 1,000, and may split a line of over 16 MiB.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TextIO

from attrs import evolve

from callboard.cli.text import plain
from callboard.jobs.cli.delivery import write_all
from callboard.jobs.output.clean import clean
from callboard.jobs.output.files import Chunk, Stream

_LONGEST_HELD = 16 << 20
_LINE_START = re.compile(rb"(?<=\n)(?!\Z)")


def print_commands(commands: list[str], tags: list[str] | None) -> None:
    on_terminal = sys.stdout.isatty()
    for place, command in enumerate(commands):
        line = f"{tags[place]}\t{command}" if tags else command
        if on_terminal:
            print(plain(line, lines=True))
        else:
            sys.stdout.buffer.write(os.fsencode(f"{line}\n"))


class Streams:
    """Where our stdout and stderr lead. `make_way` is called before anything is written."""

    def __init__(self, make_way: Callable[[], None]) -> None:
        self.make_way = make_way
        self.merged = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        self.terminals = [stream for stream in (sys.stdout, sys.stderr) if stream.isatty()]
        self.are_terminals = len(self.terminals) == 2

    def target_of(self, stream: Stream) -> TextIO:
        return sys.stdout if self.merged or stream == "stdout" else sys.stderr


class Printer:
    """For one job. With `whole_lines`, another job's lines may come between two of its own."""

    def __init__(self, streams: Streams, tag: str | None, *, whole_lines: bool) -> None:
        self._streams, self._tag, self._whole_lines = streams, tag, whole_lines
        self._held = defaultdict[Stream, bytearray](bytearray)
        self._inside_a_line = set[TextIO]()

    def print(self, chunks: list[Chunk], *, last: bool) -> None:
        """`last` ends the output of an attempt."""
        ready = [part for chunk in chunks for part in self._ready(chunk)]
        self._write(ready)
        if last:
            for stream in list(self._held):
                self._end_line()
                self._write([Chunk(stream, bytes(self._held.pop(stream)))])
            self._end_line()

    def _ready(self, chunk: Chunk) -> Iterator[Chunk]:
        """Holds back an unfinished line, where that matters."""
        on_terminal = self._streams.target_of(chunk.stream) in self._streams.terminals
        if chunk.dropped:
            yield from (Chunk(stream, bytes(held)) for stream, held in self._held.items())
            self._held.clear()
            yield chunk
        elif on_terminal or self._whole_lines or self._tag is not None:
            held, end = self._held[chunk.stream], chunk.data.rfind(b"\n") + 1
            if len(held) > _LONGEST_HELD:
                end = len(chunk.data)
            if end:
                yield evolve(chunk, data=bytes(held) + chunk.data[:end])
                held.clear()
            held += chunk.data[end:]
        else:
            yield chunk

    def _write(self, chunks: list[Chunk]) -> None:
        streams = self._streams
        for target in (sys.stdout, sys.stderr):
            own = [c for c in chunks if c.dropped or streams.target_of(c.stream) is target]
            if not (data := b"".join(chunk.data for chunk in own)):
                continue
            tag = os.fsencode(self._tag or "")
            if target in streams.terminals:
                data = clean(own).removesuffix("\n").encode(target.encoding, "replace") + b"\n"
                tag = plain(self._tag or "").encode(target.encoding, "replace")
            if self._tag is not None:
                first = b"" if target in self._inside_a_line else tag + b"\t"
                data = first + (tag + b"\t").join(_LINE_START.split(data))
            self._send(target, data)

    def _end_line(self) -> None:
        """Only where our own next line goes."""
        if (target := self._streams.target_of("stderr")) in self._inside_a_line:
            self._send(target, b"\n")

    def _send(self, target: TextIO, data: bytes) -> None:
        self._streams.make_way()
        write_all(target, data)
        self._inside_a_line.discard(target)
        if not data.endswith(b"\n"):
            self._inside_a_line.add(target)
