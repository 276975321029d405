import collections
import dataclasses
import datetime as dt
import decimal
import enum
import functools
import math
import pathlib
import random
import threading
import uuid
from typing import Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import attrs
import numpy as np
import pydantic
import pytest

import callboard
from callboard.kernel import values
from tests.client.work import echo
from tests.support import run_script

T = TypeVar("T")
Colour = enum.Enum("Colour", ["RED"])
Level = enum.IntEnum("Level", ["LOW"])
Word = enum.StrEnum("Word", ["YES"])
Access = enum.Flag("Access", ["READ", "WRITE"])


class Pair(NamedTuple):
    left: object
    right: object


@attrs.frozen(cache_hash=True)
class Hashed:
    _secret: int = attrs.field(converter=lambda n: n + 1)


@attrs.define
class Slotted(Generic[T]):
    item: T


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: object
    y: object = None


@dataclasses.dataclass
class Derived(Generic[T]):
    parts: list[T]

    def __post_init__(self):
        self.total = sum(self.parts)

    @functools.cached_property
    def lock(self):
        return threading.Lock()


@dataclasses.dataclass
class RefusalError(Exception):
    code: int


class Aliased(pydantic.BaseModel, extra="allow"):
    name: str = pydantic.Field(alias="Name")
    _note: str = "unset"


class Box(pydantic.BaseModel, Generic[T]):
    item: T


SCALARS = [
    None, True, 0, -1, 2**63, -(2**63) - 1, 10**100, 1.0, -0.0, 1e300, math.inf, math.nan,
    "", "é😀\0", "\udc80", "\ud83d\ude00", b"\xff\0", Colour.RED, Level.LOW, Word.YES,
    Access.READ | Access.WRITE, dt.date(2024, 2, 29), dt.time(1, 2, 3), dt.timedelta(-1, 5, 7),
    dt.datetime(2024, 1, 2, 3, 4, 5, 6), dt.datetime(2024, 1, 2, tzinfo=dt.UTC),
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    pathlib.Path("a/b"), pathlib.PurePosixPath("/"), decimal.Decimal("1.10"), uuid.UUID(int=5),
]  # fmt: skip
COMPOUNDS = [
    {"a": [1, {"b": None}]}, [Level.LOW], {"w": Word.YES}, {Word.YES: 1}, [(1, 2)], {1: "a"},
    {(1, 2): {None: 3}}, {"$callboard": ["int", "0x1"]}, ["int", "0x1", ()], {1}, frozenset(),
    bytearray(b"a"), collections.OrderedDict(b=1, a=2), collections.Counter("aab"),
    collections.deque([1]), Pair(1, (2,)), Hashed(1), Slotted[int](Point(1)), Derived[int]([1]),
    Aliased(Name="n", more=(1,)), Box[Point](item=Point(1)), pydantic.RootModel[list[int]]([1]),
    collections.defaultdict(list, a=[1]), collections.defaultdict(None), collections.deque([1], 2),
    {"in": collections.defaultdict(collections.Counter)}, dt.time(1, fold=1, tzinfo=dt.UTC),
    dt.datetime(2024, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=1), "CET")),
]  # fmt: skip


def assert_same(back, value):
    """The repr shows nested types, and tells NaN, -0.0 and time zones apart."""
    assert type(back) is type(value)
    assert repr(back) == repr(value)
    assert back == value or "nan" in repr(value)


async def through_a_job(session, value):
    return await (await session.spawn(echo, value)).result()


async def test_results_come_back_equal_and_of_the_same_type(session):
    given = SCALARS + COMPOUNDS
    for back, value in zip(await (await session.map(echo, given)).results(), given, strict=True):
        assert_same(back, value)


async def test_numpy_scalars_come_back_with_their_types(session):
    given = [
        np.float64(0.1), np.float32(0.1), np.float16("nan"), np.int8(-1), np.uint64(2**64 - 1),
        np.longlong(1), np.bool_(True), np.complex64(1 + 2j), np.str_(""), np.bytes_(b"a"),
        np.longdouble(1) / 3, np.datetime64("2024-01-02T03:04:05.000000006"),
        np.timedelta64(3, "M"), {"mean": np.arange(4).mean(), np.int64(1): [np.str_("a")]},
    ]  # fmt: skip
    for value in given:
        assert_same(await (await session.spawn(lambda value=value: value)).result(), value)


class Name(str):
    pass


class Rows(list):
    pass


class Day(dt.date):
    pass


class Noted(Pair):
    pass


class Paris(dt.tzinfo):
    def utcoffset(self, moment):
        return moment and dt.timedelta(hours=2 if 3 < moment.month < 11 else 1)


@dataclasses.dataclass
class Window(collections.deque):
    size: int


def noted(value):
    value.note = "mine"
    return value


async def test_what_would_come_back_changed_is_refused(session):
    given = [
        collections.defaultdict(lambda: 1), Name("a"), {Name("a"): 1}, [Rows()], Day(2024, 1, 2),
        noted(collections.Counter("a")), noted(Noted(1, 2)), Window(1), np.arange(2),
        dt.datetime(2024, 1, 2, tzinfo=Paris()), [np.array(1.0)],
    ]  # fmt: skip
    for value in given:
        info = await (await session.spawn(lambda value=value: value)).wait()
        assert info.error and info.error.type == "UnstorableResult", value


async def test_a_slot_that_is_no_field_comes_back(session):
    class Tagged(Point):
        __slots__ = ("tag",)

    object.__setattr__(point := Tagged(1), "tag", "mine")
    assert (await through_a_job(session, point)).tag == "mine"


def random_value(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(SCALARS)
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice([
        items, tuple(items), dict(zip(rng.sample(SCALARS, 3), items, strict=False)),
        dict(zip("abc", items, strict=False)), Point(items), Slotted(items), Box(item=items),
        Pair(items, None),
    ])  # fmt: skip


@pytest.mark.parametrize("seed", range(3))
def test_any_nesting_of_storable_values_comes_back(seed):
    rng = random.Random(seed)
    for _ in range(300):
        value = random_value(rng, 4)
        assert_same(values.load(values.dump(value)), value)


async def test_what_a_class_keeps_beside_its_fields_comes_back(session):
    derived, aliased = Derived([1, 2]), Aliased(Name="n")
    aliased._note = "set"
    assert derived.lock
    back = await through_a_job(session, [derived, aliased, {Hashed(1)}])
    assert back[0].total == 3
    assert back[1]._note == "set"
    assert back[2] == {Hashed(1)}


async def test_local_classes_of_one_name_are_not_mixed_up(session):
    def make(n):
        @dataclasses.dataclass
        class Local:
            n: int

        return Local(n)

    given = [make(1), make(2)]
    assert await (await session.map(echo, given)).results() == given


async def test_each_read_is_a_fresh_copy(session):
    job = await session.spawn(echo, [1])
    (await job.result()).append(2)
    assert await job.result() == [1]


def test_results_come_back_in_another_process():
    prelude = """
        import attrs, pydantic
        from tests.kernel.test_values import COMPOUNDS, SCALARS, Box, assert_same
        def local():
            @attrs.frozen
            class Local:
                n: int
            return Local(1)
    """
    root = f"\n        sys.path.insert(0, {str(pathlib.Path(__file__).parents[2])!r})"
    write = """
        for make in (lambda: SCALARS + COMPOUNDS, local, lambda: Box[bytes](item=b"a")):
            await (await session.spawn(make)).result()
    """
    read = """
        known, made, generic = [await rt.job(f"job-{n}") for n in (1, 2, 3)]
        for back, value in zip(await known.result(), SCALARS + COMPOUNDS, strict=True):
            assert_same(back, value)
        try:
            await made.result()
        except callboard.CallboardError as error:
            print(error)
        mine = local()
        assert await made.result() == mine
        assert await generic.result() == Box(item=b"a")
    """
    for body in (write, read):
        done = run_script(body, prelude=root + prelude)
        assert done.returncode == 0, done.stderr
    assert "Local, from __main__, and this process has no such class" in done.stdout


def test_a_class_that_has_changed_takes_defaults_or_says_what_is_missing():
    def define(body):
        return f"import dataclasses\nRow = dataclasses.dataclass(type('Row', (), {body}))"

    first = define("{'__annotations__': {'a': int}}")
    run_script("await (await session.spawn(Row, 1)).result()", prelude=first)
    read = "print(await (await rt.job('job-1')).result())"
    optional = define("{'__annotations__': {'a': int, 'b': int}, 'b': 2}")
    assert run_script(read, prelude=optional).stdout == "Row(a=1, b=2)\n"
    required = define("{'__annotations__': {'a': int, 'b': int}}")
    assert "no longer fits that class: it has no 'b'" in run_script(read, prelude=required).stderr


class Text(str):
    pass


def circle():
    items = []
    items.append(items)
    return items


UNSTORABLE = [
    (object(), "builtins.object"),
    ({"deep": [Point(threading.Lock())]}, "_thread.lock"),
    (len, "builtin_function_or_method"),
    (iter([1]), "list_iterator"),
    ([Text("a")], "Text"),
    (RefusalError(1), "RefusalError"),
    (pydantic.SecretStr("a"), "SecretStr"),
    (circle(), "list that contains itself"),
]


async def test_a_value_that_cannot_be_stored_fails_its_job_and_names_the_type(session):
    for value, name in UNSTORABLE:
        with pytest.raises(callboard.JobError, match=name) as caught:
            await through_a_job(session, value)
        assert caught.value.info.status == "failed"


def test_the_size_limit_counts_bytes():
    assert len(values.dump("a" * (values.MAX_BYTES - 2))) == values.MAX_BYTES
    with pytest.raises(callboard.InvalidInputError, match="past the limit of 16,777,216"):
        values.dump("é" * (values.MAX_BYTES // 2))


def test_nesting_has_a_limit():
    value = functools.reduce(lambda inner, _: (inner,), range(values.MAX_DEPTH), 1)
    assert values.load(values.dump(value)) == value
    with pytest.raises(callboard.InvalidInputError, match="nested over 100 deep"):
        values.dump((value,))
