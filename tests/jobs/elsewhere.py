"""Functions that another process can import, and a session that sends all its work there."""

import ctypes
import functools
import logging
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import sniffio

import callboard


class Placed:
    """A session, or a group block, that adds options to each start."""

    def __init__(self, inner, commands=None, **options):
        self.inner, self._commands, self._options = inner, commands or {}, options

    def __getattr__(self, name):
        found = getattr(self.inner, name)
        if name in ("run", "run_all"):
            return functools.partial(found, **self._options, **self._commands)
        return functools.partial(found, **self._options) if name in ("spawn", "map") else found

    def group(self, *args, **options):
        return Placed(self.inner.group(*args, **options), self._commands, **self._options)

    async def __aenter__(self):
        await self.inner.__aenter__()
        return self

    async def __aexit__(self, *error):
        return await self.inner.__aexit__(*error)


@dataclass
class Point:
    x: int
    tags: frozenset = frozenset()

    def method(self):
        return self.x


def same(value):
    return value


def moved(point, *, by):
    return Point(point.x + by, point.tags)


def six_over(number):
    print("dividing by", number)
    return 6 // number


def unstorable():
    return object()


def text_of(length):
    return "ž" * length


def until(gate):
    while not Path(gate).exists():
        time.sleep(0.01)


def report(gate):
    job = callboard.current_job()
    job.write("out\n")
    job.write(b"err\n", stderr=True)
    job.progress(1, 4, "begun")
    until(gate)
    job.progress(4, 4)


def print_in_every_way(word):
    logging.basicConfig(format="log %(message)s")
    logging.warning(word)
    print("print", word)
    sys.stdout.buffer.write(b"buffer\n")
    sys.stdout.flush()
    subprocess.run(["echo", "child"], check=True)
    print("unfinished", end="")


def count_to(last):
    for number in range(1, last + 1):
        print(number)


def hang(path):
    """With a child that has left its group, and in C code that keeps the GIL."""
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    Path(path).write_text(f"{os.getpid()}\n{child.pid}\n")
    print("hanging")
    ctypes.PyDLL(None).sleep(600)


def die(code):
    if not os.fork():  # It has all that its parent had open.
        time.sleep(600)
    print("last words")
    os._exit(code) if code >= 0 else os.kill(os.getpid(), -code)


def note(ledger, failures=0):
    with open(ledger, "a") as file:
        file.write("x")
    if (tries := len(Path(ledger).read_text())) <= failures:
        raise OSError(f"try {tries}")
    return tries


def meet(folder, count, _):
    Path(folder, str(os.getpid())).touch()
    while len(os.listdir(folder)) < count:
        time.sleep(0.01)
    return os.getpid()


def alone(path, _):
    os.mkdir(path)
    time.sleep(0.05)
    os.rmdir(path)


def surroundings():
    seen = os.getcwd(), os.environ.get("FLAVOUR")
    os.chdir("/")
    os.environ["FLAVOUR"] = "spoilt"
    return seen


async def loop_name():
    return sniffio.current_async_library()
