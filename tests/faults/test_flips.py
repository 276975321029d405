"""One flipped bit is reported, or changes no answer."""

import pytest

import callboard
from tests.faults.flips import experiment
from tests.support import cli


def test_no_flipped_bit_gives_a_wrong_answer(tmp_path):
    counts, faults = experiment(tmp_path, flips=20, seed=1)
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
