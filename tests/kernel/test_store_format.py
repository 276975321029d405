"""Stores that earlier versions wrote open whole."""

import importlib
import json
from pathlib import Path

import psutil
import pytest

import callboard
from tests.fixtures.unpacking import unpack
from tests.kernel.reading import KINDS, read_back

FIXTURES = sorted(path.parent for path in Path(__file__).parents[1].glob("fixtures/*/files.tar.xz"))


def expected_of(fixture):
    return json.loads((fixture / "expected.json").read_text())


def narrowed(found, expected):
    """Without the fields that have been added since."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: narrowed(found[name], expected[name]) for name in expected if name in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(narrowed, found, expected))
    return found


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda each: each.name)
async def test_a_stored_fixture_reads_back_whole_and_starts_nothing(fixture, tmp_path):
    store, expected = unpack(fixture, tmp_path), expected_of(fixture)
    children = psutil.Process().children()
    found = await read_back(store)
    for name, value in expected.items():
        assert narrowed(found[name], value) == value, name
    assert found["written by opening"] == []
    assert not (store / "keeper").exists()
    assert set(psutil.Process().children()) <= set(children)


@pytest.mark.slow
async def test_work_that_a_crash_left_in_format_2_goes_on(tmp_path):
    use = importlib.import_module("tests.fixtures.format-2.live.use")
    store = unpack(Path(use.__file__).parent, tmp_path)
    async with callboard.open_runtime(store, workflows=[use.nap], serve=False) as rt:
        jobs = {info.label: await rt.job(info.id) for info in await rt.jobs()}
        await jobs["nap"].signal("go", 7)
        ended = {label: await job.wait() for label, job in jobs.items()}
        assert {label: (info.status, info.exit_code) for label, info in ended.items()} == {
            "ended unseen": ("failed", 3),
            "running": ("lost", None),
            "queued": ("succeeded", 0),
            "function": ("lost", None),
            "nap": ("succeeded", None),
        }
        printed = [
            await jobs[label].output(stream="stdout")
            for label in ("ended unseen", "running", "queued")
        ]
        assert printed == ["out\n", "begun\n", "at last\n"]
        assert await jobs["nap"].result() == ["once", 7]
    assert not Path("counts").exists()


def test_every_type_of_event_is_in_a_fixture():
    names = (name.split() for fixture in FIXTURES for name in expected_of(fixture))
    stored = {words[1] for words in names if words[0].isdigit()}
    missing = {event.tag for kind in KINDS for event in kind.events} - stored
    assert not missing, "Use these in tests/fixtures/format-2/use.py, and run make.py there."
