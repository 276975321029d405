"""One flipped bit is reported, or changes no answer."""

import sqlite3
from contextlib import closing, suppress
from functools import partial

import pytest
import trio

import callboard
from callboard.kernel.journal import Journal
from tests.kernel import flips
from tests.support import cli


def test_no_flipped_bit_gives_a_wrong_answer(tmp_path):
    counts, faults = flips.experiment(tmp_path, flips=20, seed=1)
    assert counts["reported"]
    assert [fault for fault in faults if "wrong" in fault] == []


async def test_a_changed_result_is_reported_by_whatever_reads_it(store):
    async with callboard.open_runtime(store) as runtime:
        await (await (await runtime.session("test")).spawn(pow, 7, 20)).result()
    journal, right = store / "journal.db", str(7**20).encode()
    journal.write_bytes(journal.read_bytes().replace(right, right[:-1] + b"0"))
    with pytest.raises(callboard.StoreError, match=r"is damaged.*checksum"):
        async with callboard.open_runtime(store) as runtime:
            await (await runtime.job("job-1")).result()
    for command in (["doctor"], ["export"], ["backup", "copy"]):
        done = cli(*command, f"--store={store}")
        assert done.returncode and f"{journal} is damaged" in done.stdout + done.stderr


def test_pruning_through_an_index_that_points_into_its_twin_is_right_or_refused(tmp_path):
    """Twins grow side by side, so their pages' numbers are often one bit apart."""
    sound = trio.run(flips.make, tmp_path)
    last, asked = flips.questions(sound)
    asked = [each for each in asked if each[0] in ("events", "read")]
    with closing(sqlite3.connect(sound / "journal.db")) as database:
        roots = dict(database.execute("SELECT name, rootpage FROM sqlite_master"))
    good = (sound / "journal.db").read_bytes()

    def last_child(name):
        return slice(at := (roots[name] - 1) * flips.PAGE + 8, at + 4)

    def answers(data):
        (path := tmp_path / "journal.db").write_bytes(data)
        with closing(Journal(path)) as journal, suppress(callboard.StoreError):
            journal.commit(flips.more_work(last))
            return [flips.attempt(partial(getattr(journal, name), *rest)) for name, *rest in asked]
        return []

    damaged = bytearray(good)
    damaged[last_child("events_by_stream")] = good[last_child("events_by_stream_twin")]
    for found, right in zip(answers(damaged), answers(good), strict=False):
        assert found is flips.REPORTED or found == right
