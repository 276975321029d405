"""The database of versions, at moments and limits that no handle can choose."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from callboard import InvalidInputError, NotFoundError, StoreError
from callboard.kernel.store import Store
from callboard.tasks.history.values import Change, Limits
from callboard.tasks.history.versions import History
from tests.tasks.workspaces import named, tree, write


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def history(tmp_path, work):
    return History(tmp_path / "history", work, [])


def take(history, number, *outside):
    return history.take(number, outside, by="session-1", summary=f"round {number}")


def go_back(history, number, present, outside=False):
    take(history, present)
    return history.restore(number, present, outside=outside)


def mutate(rng, work, elsewhere):
    path = work
    for _ in range(rng.randint(1, 3)):
        if path.is_symlink() or path.is_file():
            path.unlink()
        path.mkdir(exist_ok=True)
        path /= rng.choice(["a", "a.b", "文 件", ":x\n*"])
    kind = rng.choice(["file", "file", "file", "link", "folder", "mode", "remove"])
    if kind == "mode":
        if path.exists() and not path.is_symlink():
            path.chmod(rng.choice([0o700, 0o755, 0o1777, 0o741]))
        return
    if path.is_symlink() or (path.is_file() and kind != "file"):
        path.unlink()
    elif path.is_dir():
        shutil.rmtree(path)
    if kind == "file":
        path.write_bytes(rng.randbytes(rng.choice([0, 1, 1, 50])))
    elif kind == "link":
        path.symlink_to(rng.choice([elsewhere, "nowhere"]))
    elif kind == "folder":
        path.mkdir()


@pytest.mark.parametrize("seed", range(3))
def test_restore_reproduces_every_version_of_a_random_history(tmp_path, work, history, seed):
    rng, trees = random.Random(seed), {}
    write(tmp_path / "elsewhere", {"a": "not yours"})
    elsewhere = tree(tmp_path / "elsewhere")
    for number in range(1, 13):
        for _ in range(rng.choice([1, 1, 2])):  # The first of two was never committed.
            for _ in range(rng.randint(0, 8)):
                mutate(rng, work, tmp_path / "elsewhere")
            take(history, number)
        trees[number] = tree(work)
    for present, number in enumerate(rng.sample(sorted(trees), len(trees)), 13):
        mutate(rng, work, tmp_path / "elsewhere")
        restored = go_back(history, number, present)
        assert (tree(work), restored.left) == (trees[number], [])
        assert restored.changes == history.diff(present, number).changes
        assert history.diff(number, None).changed == 0
    assert tree(tmp_path / "elsewhere") == elsewhere


def test_an_edit_that_keeps_size_and_time_is_caught(tmp_path, work, history):
    write(work, {"file": "before"})
    take(history, 1)
    while not (tmp_path / "history/cache").read_bytes():
        take(history, 1)  # Until the file is old enough to be trusted by its times.
    status = (work / "file").stat()
    write(work, {"file": "after!"})
    os.utime(work / "file", ns=(status.st_atime_ns, status.st_mtime_ns))
    for _ in range(2):
        assert take(history, 2).changes == [Change("file", "changed")]


def test_content_is_stored_once_and_a_copied_history_works(tmp_path, work, history):
    data = random.Random(0).randbytes(300_000)
    for number in (1, 2, 3):
        (work / f"copy-{number}").write_bytes(data)
        take(history, number)
    assert sum(file.stat().st_size for file in (tmp_path / "history").iterdir()) < 400_000
    shutil.copytree(tmp_path / "history", tmp_path / "moved")
    (tmp_path / "fresh").mkdir()
    go_back(History(tmp_path / "moved", tmp_path / "fresh", []), 3, 4)
    assert tree(tmp_path / "fresh") == tree(work)


def test_skipped_files_are_named_retried_and_left_alone(tmp_path, work):
    history = History(tmp_path / "history", work, [], Limits(file_bytes=10, new_bytes=15))
    write(work, {"a": "a" * 10, "b": "b" * 10, "big": "x" * 11})
    os.mkfifo(work / "pipe")
    first = take(history, 1)
    assert (first.files, len(first.skipped)) == (1, 3)
    assert named(take(history, 2).skipped) == ["big", "pipe"]
    write(work, {"big": "small", "a": "grown past the limit"})
    assert named(go_back(history, 2, 3).left) == ["a", "big", "pipe"]
    assert (work / "big").read_text() == "small"
    assert (work / "a").read_text() == "grown past the limit"


def test_stores_and_the_library_are_never_copied(work):
    write(work, {"code": "", ".gitignore": "", "library/task/meta.md": "", "marker": ""})
    with Store.own(work), Store.own(work / "other"):
        never = [work, work / "library", work / "marker"]
        history = History(work / "library/task/history", work, never)
        take(history, 1)
    assert history.paths() == [".gitignore", "code"]


def test_a_file_edited_after_the_present_was_taken_is_not_overwritten(work, history):
    write(work, {"edited": "1"})
    take(history, 1)
    write(work, {"edited": "2", "added": "2"})
    take(history, 2)
    write(work, {"edited": "3", "added": "3"})
    before = tree(work)
    assert named(history.restore(1, 2, outside=False).left) == ["added", "edited"]
    assert tree(work) == before


@pytest.mark.parametrize("damaged", [b"old z", b"new z"])
def test_damage_is_found_before_a_restore_touches_anything(tmp_path, work, history, damaged):
    write(work, {"a": "old a", "z": "old z"})
    take(history, 1)
    write(work, {"a": "new a", "z": "new z"})
    take(history, 2)
    with closing(sqlite3.connect(tmp_path / "history/history.db")) as database, database:
        database.execute("UPDATE contents SET data = x'00' WHERE data = ?", (damaged,))
    with pytest.raises(StoreError, match="'z' is damaged"):
        history.restore(1, 2, outside=False)
    assert (work / "a").read_text() == "new a"


def test_a_missing_or_huge_workspace_is_refused(tmp_path, work):
    with pytest.raises(NotFoundError, match="is missing"):
        take(History(tmp_path / "history", work / "gone", []), 1)
    write(work, dict.fromkeys(["a", "b/c", "b/d"], ""))
    history = History(tmp_path / "history", work, [], Limits(names=3))
    with pytest.raises(InvalidInputError, match="over 3 files"):
        take(history, 1)
    assert history.versions(upto=1, last=1) == []


KILLED = """
import os, signal, sys
from pathlib import Path
from callboard.tasks.history.versions import History

opened = []
def die_at_the_last_file(event, arguments):
    if event == "open" and sys.argv[1] in str(arguments[0]):
        opened.append(arguments[0])
        if len(opened) == 4:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die_at_the_last_file)
History(Path("history"), Path("work"), []).take(2, [], by="", summary="")
"""


def test_a_take_that_is_killed_leaves_no_version_and_can_be_made_again(tmp_path, work, history):
    write(work, {"first": "1"})
    take(history, 1)
    (work / "first").unlink()
    write(work, {name: name * 2_000_000 for name in "abcd"})  # More than SQLite keeps in memory.
    done = subprocess.run([sys.executable, "-c", KILLED, f"{work}/"], cwd=tmp_path, timeout=60)
    assert done.returncode == -signal.SIGKILL
    assert (tmp_path / "history/history.db").stat().st_size > 1_000_000
    assert [each.number for each in history.versions(upto=2, last=2)] == [1]
    before = tree(work)
    go_back(history, 1, 2)
    assert os.listdir(work) == ["first"]
    go_back(history, 2, 3)
    assert tree(work) == before
