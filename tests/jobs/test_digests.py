"""A key tells arguments apart by all that they hold, and alike in every process."""

import os
import queue
import re
import socket
import sqlite3
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import closing
from dataclasses import InitVar, dataclass
from functools import cached_property, partial, wraps
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import attrs
import pydantic
import pytest
import trio

import callboard
from callboard.models import ScriptedModel
from tests.support import run_script


class Tagged(list):
    def __init__(self, tag):
        self.tag = tag


@dataclass
class Scaled:
    scale: InitVar[int]

    def __post_init__(self, scale):
        self.factor = scale

    @cached_property
    def noise(self):
        return os.urandom(8)


@attrs.define
class Base:
    x: int = 0


class Derived(Base):
    def __init__(self, extra):
        super().__init__()
        self.extra = extra


class Private(pydantic.BaseModel):
    _n: int

    def __init__(self, n):
        super().__init__()
        self._n = n


class Slotted:
    __slots__ = ("lock", "url")

    def __init__(self, url):
        self.url, self.lock = url, threading.Lock()


class Connection:
    def __init__(self, n):
        self._url, self._lock = f"db-{n}", threading.Lock()


class Shard:
    def __init__(self, n):
        self._n, self._lock = n, threading.Lock()


def filled(n):
    (items := queue.Queue()).put(n)
    return items


class Hooked:
    def __init__(self, n):
        self._n, self.hook = n, lambda: None


class Unwilling:
    def __init__(self, n):
        self.n = n

    def __reduce__(self):
        raise RuntimeError("not between processes")


def entry(n):
    Path(str(n)).touch()
    return next(each for each in list(os.scandir()) if each.name == str(n))


def closed_file(n):
    with open(str(n), "w") as file:
        return file


def ladder(n):
    rung = [n]
    for _ in range(40):
        rung = [rung, rung]
    return rung


def clique(n):
    nodes = [[n] for _ in range(20)]
    for node in nodes:
        node += nodes
    return nodes


class Options(pydantic.BaseModel):
    level: int = 0


class Versioned:
    def __init__(self, version):
        self.version = version

    def __fspath__(self):
        return "same"


def wrapped(n):
    @wraps(ladder)
    def wrapper():
        return ladder(n)

    return wrapper


def local_class(n):
    class Settings:
        level = n

    return Settings


MAKERS = {
    "list subclass": Tagged,
    "dataclass attribute": Scaled,
    "attrs subclass": Derived,
    "private attribute": Private,
    "slots beside a lock": Slotted,
    "private text beside a lock": Connection,
    "private number beside a lock": Shard,
    "items beside a lock": lambda n: deque([n, threading.RLock(), trio.Event()]),
    "queue": filled,
    "agent": lambda n: callboard.Agent(ScriptedModel([]), instructions=str(n)),
    "holder of a lambda": Hooked,
    "refuses pickle": Unwilling,
    "namesake": lambda n: attrs.make_class("Twin", [], class_body={"__qualname__": f"A{n}.Twin"})(),
    "ordered dict": lambda n: OrderedDict.fromkeys([n, 3 - n]),
    "default": lambda n: defaultdict([int, list][n - 1]),
    "regex": lambda n: re.compile(str(n)),
    "built-in method": lambda n: str(n).join,
    "slot method": lambda n: n.__add__,
    "lambda": lambda n: [lambda x: x + 1, lambda x: x * 2][n - 1],
    "closure": lambda n: lambda: n,
    "lambda default": lambda n: lambda x=n: x,
    "async path": lambda n: trio.Path(f"{n}/same"),
    "folder entry": entry,
    "file": closed_file,
    "dict view": lambda n: {0: n}.values(),
    "read-only mapping": lambda n: MappingProxyType({0: n}),
    "buffer": lambda n: memoryview(bytes([n])),
    "shared parts": ladder,
    "cycles": clique,
    "order of keys": lambda n: [dict.fromkeys([n, 3 - n])],
    "order in a subclass": lambda n: Counter([n, 3 - n]),
    "order of keywords": lambda n: partial(ignore, **dict.fromkeys(["ab", "ba"][n - 1])),
    "order of attributes": lambda n: SimpleNamespace(**dict.fromkeys(["ab", "ba"][n - 1])),
    "one row twice": lambda n: [[0]] * 2 if n == 1 else [[0], [0]],
    "one long row twice": lambda n: [[0] * 999] * 2 if n == 1 else [[0] * 999, [0] * 999],
    "fields that were set": lambda n: Options() if n == 1 else Options(level=0),
    "wrapper": wrapped,
    "wrapper and what it wraps": lambda n: wrapped(n) if n == 1 else ladder,
    "local class": local_class,
    "path with more to it": Versioned,
}


async def ignore(*_):
    return None


async def job_for(session, argument):
    job = await session.spawn(ignore, argument, key="k")
    await job.wait()
    return job


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
async def test_arguments_differ_by_all_that_they_hold(virtual, autojump_clock, make):
    first = await job_for(virtual, make(1))
    assert await job_for(virtual, make(1)) == first
    assert (second := await job_for(virtual, make(2))) != first
    assert await job_for(virtual, make(1)) != second


async def test_an_open_file_differs_by_how_far_it_has_been_read(virtual, autojump_clock):
    await trio.Path("rows").write_text("header\nrow\n")
    with await trio.to_thread.run_sync(open, "rows") as file:
        first = await job_for(virtual, file)
        file.readline()
        assert await job_for(virtual, file) != first


async def test_a_filled_cache_is_no_argument(virtual, autojump_clock):
    value = Scaled(1)
    first = await job_for(virtual, value)
    assert value.noise
    assert await job_for(virtual, value) == first


async def test_a_method_of_another_object_is_another_function(virtual, autojump_clock):
    for joint in "-+":
        job = await virtual.spawn(joint.join, "ab", key="k")
        assert await job.result() == f"a{joint}b"


async def test_a_generator_cannot_be_compared_and_is_refused(virtual, autojump_clock):
    with pytest.raises(callboard.InvalidInputError, match=r"generator.*list"):
        await job_for(virtual, (n for n in range(3)))


@pytest.mark.parametrize(
    "make",
    [socket.socket, lambda: sqlite3.connect(":memory:"), lambda: trio.open_memory_channel(0)[0]],
)
async def test_hidden_state_is_refused_by_name(virtual, autojump_clock, make):
    with closing(make()) as hidden:
        with pytest.raises(callboard.InvalidInputError, match=f"{type(hidden).__name__}.*closure"):
            await job_for(virtual, Shard(hidden))
        assert await (await virtual.spawn(ignore, hidden)).result() is None


async def test_two_seats_of_a_team_are_different_arguments(virtual, autojump_clock):
    lead, ann = await virtual.create_team("t"), await (await virtual.child("ann")).join("t")
    assert await job_for(virtual, lead) == await job_for(virtual, lead)
    assert await job_for(virtual, lead) != await job_for(virtual, ann)


def test_arguments_are_the_same_in_another_process(keeping):
    body = """
        import random, re
        words = {"a", "b", "c", "d"}
        given = [words, random.randint, random.random, re.compile("a").match, session, sys.stdout]
        given.append(lambda x: x in {"a", "b", "c", "d"} and [y for y in words])
        job = await session.spawn(len, given, key="k")
        print(job.id, await job.result())
        crash()
        """
    assert run_script(body).stdout == "job-1 7\n"
    assert run_script("\n\n" + body).stdout == "job-1 7\n"
