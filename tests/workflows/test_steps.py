import dataclasses
import sqlite3
import threading

import httpx
import pydantic
import pytest
import trio

import callboard
from tests.support import cli
from tests.workflows.watching import finish, until_receiving


@dataclasses.dataclass
class Receipt:
    amount: int


class Label(pydantic.BaseModel):
    text: str

    @pydantic.field_validator("text")
    @classmethod
    def _check(cls, text):
        if not text:
            raise ValueError("it is empty")
        return text


class DeclinedError(Exception):
    def __init__(self, card, *, code):
        super().__init__(f"{card} was declined")
        self.code, self.lock = code, threading.Lock()


class SealedError(Exception):
    def __init__(self):
        self.lock = threading.Lock()

    def __str__(self):
        return repr(self.lock)


def decline():
    raise DeclinedError("visa", code=51)


def fail_twice():
    raise ExceptionGroup("both", [KeyError("a"), ValueError(1, b"2")])


async def test_the_first_run_and_a_replay_see_the_same_values_and_errors(deploy):
    seen, ran = [], []

    def give(value):
        ran.append(value)
        return value

    @callboard.workflow
    async def order(flow):
        got = [await flow.step(give, each) for each in (Receipt(3), Label(text="x"), (1, {2}))]
        got += [await flow.now(), await flow.uuid(), await flow.uuid()]
        for function, *args in ([decline], [open, "missing"], [fail_twice], [object]):
            try:
                await flow.step(function, *args)
            except DeclinedError as error:
                got.append((str(error), error.code))
            except FileNotFoundError as error:
                got.append((str(error), error.errno, error.filename))
            except ExceptionGroup as group:
                got.append(repr(group))
            except callboard.InvalidInputError as error:
                got.append("cannot be stored" in str(error))
        seen.append(got)
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    async with deploy(order) as (rt, session):
        await finish(rt, job)
    first, second = seen
    assert first == second
    assert first[:3] == ran == [Receipt(3), Label(text="x"), (1, {2})]
    assert first[4] != first[5]
    assert first[6:] == [
        ("visa was declined", 51),
        ("[Errno 2] No such file or directory: 'missing'", 2, "missing"),
        "ExceptionGroup('both', [KeyError('a'), ValueError(1, b'2')])",
        True,
    ]


@pytest.mark.parametrize("text", ["", 5])
async def test_a_validation_error_is_replayed(deploy, text):
    @callboard.workflow
    async def order(flow):
        with pytest.raises(pydantic.ValidationError) as caught:
            await flow.step(Label, text=text)
        await flow.receive("end")
        return caught.value.errors()[0]["loc"]

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    async with deploy(order) as (rt, session):
        assert await finish(rt, job) == ("text",)


async def test_the_order_of_a_set_or_a_dict_is_no_other_request(deploy):
    async with deploy() as (_, session):
        first = await session.start("order", {0, 8}, {"a": 1, "b": 2}, key="k")
        assert await session.start("order", {8, 0}, {"b": 2, "a": 1}, key="k") == first


async def test_a_backup_ends_its_copy_of_a_workflow(deploy, store):
    @callboard.workflow
    async def order(flow):
        await flow.spawn(trio.sleep, 600)
        await flow.wait(callboard.signal("go"), timeout=0)
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
        await trio.to_thread.run_sync(cli, "backup", "copy", "--store", store)
        await finish(rt, job)
    async with callboard.open_runtime("copy", workflows=[order]) as rt:
        assert [info.status for info in await rt.jobs()] == ["lost", "lost"]


async def test_an_error_that_cannot_be_rebuilt_stops_a_replay(deploy):
    def seal():
        raise SealedError

    @callboard.workflow
    async def order(flow):
        with pytest.raises(SealedError):
            await flow.step(seal)
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    async with deploy(order) as (rt, session):
        info = await (await rt.job(job.id)).wait()
    assert info.halted
    assert "'seal' had raised SealedError" in info.reason


async def test_a_step_is_retried_and_timed_out_with_one_idempotency_key(in_memory, autojump_clock):
    tries = []

    async def flaky():
        step = callboard.current_step()
        assert callboard.current_flow() is None
        tries.append((step.attempt, step.idempotency_key))
        if step.attempt == 1:
            raise ConnectionError
        await trio.sleep(100 if step.attempt == 2 else 0)
        return "done"

    @callboard.workflow
    async def order(flow):
        with pytest.raises(TimeoutError, match="timed out after 5 s"):
            await flow.step(trio.sleep, 100, timeout=5)
        return [await flow.step(flaky, retries=2, timeout=5) for _ in range(2)]

    async with in_memory(order) as (_, session):
        job = await session.start(order)
        assert await job.result() == ["done", "done"]
        assert [step.attempts for step in await job.steps()] == [1, 3, 3]
        assert [info.id for info in await session.jobs()] == [job.id]
    assert [attempt for attempt, _ in tries] == [1, 2, 3, 1, 2, 3]
    assert [len({key for _, key in part}) for part in (tries[:3], tries[3:], tries)] == [1, 1, 2]


async def test_a_step_in_a_thread_times_out_and_is_told(deploy):
    told = threading.Event()

    def slow():
        while not callboard.current_step().cancelled:
            told.wait(0.005)
        told.set()

    @callboard.workflow
    def order(flow):
        with pytest.raises(TimeoutError):
            flow.step(slow, timeout=0.05)
        return flow.step(told.wait, 30, key="told"), flow.step(len, "ab", timeout=30)

    async with deploy(order) as (_, session):
        assert await (await session.start(order)).result() == (True, 2)


async def test_a_connection_as_an_argument_needs_a_key(deploy):
    async def query(connection):
        return connection.execute("SELECT 1").fetchall()

    @callboard.workflow
    async def order(flow):
        connection = sqlite3.connect(":memory:")
        with pytest.raises(callboard.InvalidInputError, match="give it a `key=`"):
            await flow.step(query, connection)
        return await flow.step(query, connection, key="one")

    async with deploy(order) as (_, session):
        assert await (await session.start(order)).result() == [(1,)]


async def test_concurrent_calls_that_could_be_swapped_are_refused(in_memory, autojump_clock):
    class Account:
        async def charge(self):
            await trio.sleep(1)

    @callboard.workflow
    async def order(flow):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(flow.step, Account().charge)
            nursery.start_soon(flow.step, Account().charge)

    async with in_memory(order) as (_, session):
        assert "Give each a `key=`" in (await (await session.start(order)).wait()).reason


async def test_concurrent_steps_may_close_over_a_name_with_no_value_yet(in_memory, autojump_clock):
    async def branch(flow):
        async def count(again=False):
            await trio.sleep(1)
            return first + 1 if again else 1

        first = await flow.step(count)

    @callboard.workflow
    async def order(flow):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(branch, flow)
            nursery.start_soon(branch, flow)
        return "done"

    async with in_memory(order) as (_, session):
        assert await (await session.start(order)).result() == "done"


async def test_a_key_gives_the_same_workflow_and_refuses_other_arguments(deploy):
    ran = []

    @callboard.workflow
    async def order(flow, item, *, count=1):
        await flow.step(ran.append, item, key="note")
        return item * count

    for _ in range(2):
        async with deploy(order) as (_, session):
            job = await session.start(order, "A", keywords={"count": 2}, key="k")
            assert (job.id, await job.result()) == ("job-1", "AA")
            with pytest.raises(callboard.KeyConflictError):
                await session.start(order, "B", key="k")
    assert ran == ["A"]


async def test_bad_input_is_refused_and_starts_nothing(deploy, monkeypatch):
    @callboard.workflow
    async def order(flow, item):
        return item

    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdef0123")
    async with deploy(order) as (_, session):
        for args, message in [
            ((order,), "missing a required argument: 'item'"),
            ((order, object()), "cannot be stored"),
            ((order, key), "provider's key"),
            ((order.function, 1), "Mark it @callboard.workflow"),
        ]:
            with pytest.raises(callboard.InvalidInputError, match=message):
                await session.start(*args)
        assert await session.jobs() == []
        with pytest.raises(callboard.InvalidInputError, match="not a workflow"):
            await (await session.spawn(int)).signal("approved")
        await (job := await session.start(order, 1)).wait()
        with pytest.raises(callboard.CallboardError, match="can receive nothing"):
            await job.signal("approved")
    for workflows in ([order, callboard.workflow(order.function)], [print], order):
        with pytest.raises(callboard.InvalidInputError):
            async with callboard.open_runtime(None, workflows=workflows):
                pass


async def test_a_log_of_many_pages_is_replayed_whole(deploy):
    ran = []

    async def large(n):
        ran.append(n)
        return str(n) * (3 << 20)

    @callboard.workflow
    async def order(flow):
        firsts = [(await flow.step(large, n))[0] for n in range(3)]
        await flow.receive("end")
        return firsts

    async with deploy(order) as (rt, session):
        jobs = [await session.start(order) for _ in range(2)]
        for job in jobs:
            await until_receiving(job)
    async with deploy(order) as (rt, session):
        assert [await finish(rt, job) for job in jobs] == [["0", "1", "2"]] * 2
    assert len(ran) == 6


async def test_pruning_takes_the_log_with_the_job_and_spares_what_a_live_one_needs(deploy):
    @callboard.workflow
    async def order(flow):
        job, group = await flow.run("echo hi"), await flow.map(abs, [-1])
        await flow.wait(job, group)
        await flow.receive("end")
        return await job.output(), await group.results()

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order, key="k"))
    async with deploy() as (rt, session):
        assert not {"job", "group", "workflow"} & (await rt.prune(everything=True)).removed.keys()
    async with deploy(order) as (rt, session):
        assert await finish(rt, job) == ("hi\n", [1])
        removed = (await rt.prune()).removed
        assert (removed["job"], removed["workflow"]) == (3, 1)
        assert (await session.start(order, key="k")).id != job.id


async def test_an_http_error_keeps_its_status_and_body(deploy):
    seen = []

    def charge():
        request = httpx.Request("POST", "http://localhost/charge")
        httpx.Response(402, json={"code": "declined"}, request=request).raise_for_status()

    @callboard.workflow
    async def order(flow):
        try:
            await flow.step(charge)
        except httpx.HTTPStatusError as error:
            seen.append((error.response.status_code, error.response.json()))
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    async with deploy(order) as (rt, session):
        await finish(rt, job)
    assert seen == [(402, {"code": "declined"})] * 2
