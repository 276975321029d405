import contextvars
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio

import callboard
from callboard import sync

WHO = contextvars.ContextVar("who")


def double(n):
    return 2 * n


def test_the_main_api_works(place):
    with place(sync) as rt:
        session = rt.session("test")
        cat = session.run("cat", stdin=True)
        cat.write("one\ntwo\n")
        cat.close_stdin()
        assert list(cat.follow()) == ["one\n", "two\n"]
        assert rt.job(cat.id) == cat and cat.output(tail=1) == "two\n"
        numbers = session.map(double, range(5), limit=2)
        assert sorted(job.result() for job in numbers.as_completed()) == [0, 2, 4, 6, 8]
        assert [job.result() for job in rt.group(numbers.id).jobs()] == numbers.results()
        assert session.wait(cat, numbers, cat.printed("two")).ok
        assert session.run_all(["true", "true"]).wait().ok
        wait = session.create_wait(callboard.signal("go"))
        session.signal("go")
        assert rt.wait(wait.id).outcome().ok
        assert session.child("inner").spawn(double, 2, after=cat).result() == 4
        assert session.create_group("picked", cat).jobs() == [cat]
        assert next(rt.events(0, job=cat.id, type="job.ended"))["type"] == "job.ended"


def test_no_member_outlives_its_block(place):
    with place(sync) as rt:
        session = rt.session("test")
        with session.group("all") as block:
            member = block.run("true")
        assert block.outcome.ok and member.info().status == "succeeded"
        with session.group("race", mode="any") as race:
            slow, fast = race.spawn(trio.sleep_forever), race.spawn(double, 1)
        assert race.winner == fast and slow.info().status == "cancelled"
        with pytest.raises(KeyError), session.group("left") as left:
            member = left.spawn(trio.sleep_forever)
            raise KeyError
        assert member.info().status == "cancelled"


def test_errors_keep_their_types_and_a_failed_job_can_be_retried(place):
    with place(sync) as rt:
        session = rt.session("test")
        job = session.spawn(lambda: 1 / (callboard.current_job().attempt - 1))
        with pytest.raises(callboard.JobError, match="ZeroDivisionError"):
            job.result()
        job.retry()
        assert job.result() == 1
        with pytest.raises(callboard.NotFoundError):
            rt.job("job-99")
        with pytest.raises(callboard.InvalidInputError, match="colour"):
            session.run("true", colour="red")


def test_handles_work_from_many_threads_and_inside_jobs(place):
    def outer(n):
        return [WHO.get(), session.spawn(double, n).result()]

    def caller(n):
        WHO.set(n)
        return session.spawn(outer, n).result()

    with place(sync) as rt, ThreadPoolExecutor(8) as threads:
        session = rt.session("test")
        assert list(threads.map(caller, range(40))) == [[n, 2 * n] for n in range(40)]


def test_an_async_job_that_uses_a_handle_is_told_why_it_cannot():
    async def work():
        rt.sessions()

    with sync.open_runtime(None) as rt, pytest.raises(callboard.JobError, match="plain `def`"):
        rt.session().spawn(work).result()


def test_calls_in_flight_and_later_ones_fail_when_the_runtime_closes(place):
    ready = threading.Barrier(5)

    def keep_asking():
        ready.wait()
        while True:
            rt.sessions()

    with ThreadPoolExecutor(5) as threads, place(sync) as rt:
        events = rt.events(type="never")
        calls = [threads.submit(next, events), *(threads.submit(keep_asking) for _ in range(4))]
        ready.wait()
    for call in (*(each.result for each in calls), rt.sessions, events.__next__):
        with pytest.raises(callboard.CallboardError, match="closed"):
            call()


def test_a_failed_open_raises_its_own_error(store):
    store.write_text("a file")
    for block in (sync.open_runtime, sync.connect):
        with pytest.raises(callboard.StoreError, match="store"), block(store):
            pass


def test_two_runtimes_share_a_process(store):
    with sync.open_runtime(store) as one, sync.open_runtime(None) as two:
        first = one.session().map(double, range(3000))
        assert two.session().spawn(first.results).result() == list(range(0, 6000, 2))


@pytest.mark.parametrize("name", ["Runtime", "Session", "Job", "Group", "GroupBlock", "Wait"])
def test_every_handle_has_a_twin_with_the_same_methods(name):
    def shape(cls):
        return {
            name: callable(member)
            and [(p.name, p.kind, p.default) for p in inspect.signature(member).parameters.values()]
            for name, member in inspect.getmembers(cls)
            if not name.startswith("_")
        }

    original, twin = shape(getattr(callboard, name)), shape(getattr(sync, name))
    assert {name: twin.get(name) for name in original} == original
    assert twin.keys() - original.keys() <= {"id", "name", "outcome"}  # Set on the instance there.
