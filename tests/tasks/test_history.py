"""A task's versions: random histories, limits, damage and awkward moments."""

import os
import random
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

import callboard
from callboard import InvalidInputError, NotFoundError, StoreError
from tests.support import run_script
from tests.tasks.test_snapshots import begin, changes_of, history_of, save, work
from tests.tasks.workspaces import named, tree, write

__all__ = ["begin", "work"]

FILE_BYTES, NEW_BYTES, NAMES = 20_000_000, 200_000_000, 100_000


async def abandon_a_save(task):
    """It is refused once its snapshot has been taken, so the next save takes that number again."""
    with pytest.raises(NotFoundError, match="no item"):
        await task.save("Refused.", drop=[99])


def write_large(path, size):
    with path.open("wb") as file:
        file.write(path.name.encode())
        file.truncate(size)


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
@pytest.mark.slow
async def test_restore_reproduces_every_version_of_a_random_history(tmp_path, work, begin, seed):
    rng, trees = random.Random(seed), {}
    write(tmp_path / "elsewhere", {"a": "not yours"})
    elsewhere = tree(tmp_path / "elsewhere")
    task, _ = await begin()
    for number in range(2, 14):
        for end in rng.choice([[save], [save], [abandon_a_save, save]]):
            for _ in range(rng.randint(0, 8)):
                mutate(rng, work, tmp_path / "elsewhere")
            await end(task)
        trees[number] = tree(work)
    for present, number in enumerate(rng.sample(sorted(trees), len(trees)), 14):
        mutate(rng, work, tmp_path / "elsewhere")
        restored = await task.restore(number)
        assert (tree(work), restored.left) == (trees[number], [])
        assert restored.changes == (await task.diff(present, number)).changes
        assert (await task.diff(number)).changed == 0
    assert tree(tmp_path / "elsewhere") == elsewhere


async def test_an_edit_that_keeps_size_and_time_is_caught(work, begin):
    write(work, {"file": "before"})
    task, _ = await begin()
    while not (await history_of(task) / "cache").read_bytes():
        await save(task)  # Until the file is old enough to be trusted by its times.
    status = (work / "file").stat()
    write(work, {"file": "after!"})
    os.utime(work / "file", ns=(status.st_atime_ns, status.st_mtime_ns))
    await abandon_a_save(task)
    assert changes_of(await save(task)) == [("file", "changed")]


async def test_content_is_stored_once_and_a_copied_history_works(tmp_path, owner, work, begin):
    data = random.Random(0).randbytes(300_000)
    task, _ = await begin()
    for number in (2, 3, 4):
        (work / f"copy-{number}").write_bytes(data)
        await save(task)
    history = await history_of(task)
    assert sum(file.stat().st_size for file in history.iterdir()) < 400_000
    meta = shutil.copytree(history.parent, tmp_path / "moved" / history.parent.name) / "meta.md"
    meta.write_text(meta.read_text().replace(str(work), str(tmp_path / "fresh")))
    (tmp_path / "fresh").mkdir()
    await owner.configure_tasks(library=tmp_path / "moved")
    await (await owner.task("Port")).restore(4)
    assert tree(tmp_path / "fresh") == tree(work)


@pytest.mark.slow
async def test_skipped_files_are_named_retried_and_left_alone(work, begin):
    fitting = NEW_BYTES // FILE_BYTES
    for name in ["a", *(f"b{n}" for n in range(fitting))]:
        write_large(work / name, FILE_BYTES)
    write_large(work / "big", FILE_BYTES + 1)
    os.mkfifo(work / "pipe")
    task, first = await begin()
    assert (first.files, len(first.skipped)) == (fitting, 3)
    assert named((await save(task)).skipped) == ["big", "pipe"]
    write(work, {"big": "small"})
    write_large(work / "a", FILE_BYTES + 1)
    assert named((await task.restore(2)).left) == ["a", "big", "pipe"]
    assert (work / "big").read_text() == "small"
    assert (work / "a").stat().st_size == FILE_BYTES + 1


async def test_stores_and_the_library_are_never_copied(work):
    async with callboard.open_runtime(work) as runtime, callboard.open_runtime(work / "other"):
        write(work, {"code": "", ".gitignore": "", ".callboard-task": ""})
        await runtime.configure_tasks(library=work / "library")
        version = await save(task := await runtime.create_task("Port", "Port it.", workspace=work))
        index = (await task.read("index")).text.splitlines()
    assert version.files == 2
    assert [row for row in index if row.startswith("- ")] == ["- .gitignore", "- code"]


EDITED_MEANWHILE = """
from pathlib import Path

def edit_once_the_present_is_saved(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("meta.md"):
        for name in ("edited", "added"):
            Path("work", name).write_text("3")

Path("work/edited").write_text("1")
task = await rt.create_task("Port", "Port it.", workspace="work")
for name in ("edited", "added"):
    Path("work", name).write_text("2")
sys.addaudithook(edit_once_the_present_is_saved)
print(*(each.path for each in (await task.restore(1)).left))
"""


@pytest.mark.slow
def test_a_file_edited_after_the_present_was_taken_is_not_overwritten(work):
    done = run_script(EDITED_MEANWHILE)
    assert done.stdout == "added edited\n", done.stderr
    assert {path.name: path.read_text() for path in work.iterdir()} == {"added": "3", "edited": "3"}


@pytest.mark.parametrize("damaged", [b"old z", b"new z"])
async def test_damage_is_found_before_a_restore_touches_anything(work, begin, damaged):
    write(work, {"a": "old a", "z": "old z"})
    task, _ = await begin()
    write(work, {"a": "new a", "z": "new z"})
    await save(task)
    with closing(sqlite3.connect(await history_of(task) / "history.db")) as database, database:
        database.execute("UPDATE contents SET data = x'00' WHERE data = ?", (damaged,))
    with pytest.raises(StoreError, match="'z' is damaged"):
        await task.restore(1)
    assert (work / "a").read_text() == "new a"


async def test_a_missing_workspace_is_refused(work, begin):
    task, _ = await begin()
    work.rmdir()
    with pytest.raises(NotFoundError, match="is missing"):
        await save(task)


@pytest.mark.slow
async def test_a_huge_workspace_is_refused(work, begin):
    task, first = await begin()
    for folder in range(100):
        write(work, {f"{folder}/0": ""})
        for name in range(1, NAMES // 100):
            os.link(work / f"{folder}/0", work / f"{folder}/{name}")
    with pytest.raises(InvalidInputError, match="over 100,000 files"):
        await save(task)
    assert await task.versions() == [first]


KILLED = """
opened = []
def die_at_the_last_file(event, arguments):
    if event == "open" and os.path.abspath("work") + "/" in str(arguments[0]):
        opened.append(arguments[0])
        if len(opened) == 4:
            crash()
sys.addaudithook(die_at_the_last_file)
await (await rt.task("Port")).save("Saved.")
"""


@pytest.mark.slow
async def test_a_save_killed_in_its_snapshot_leaves_no_version_and_can_be_made_again(store, work):
    write(work, {"first": "1"})
    async with callboard.open_runtime(store) as runtime:
        history = await history_of(await runtime.create_task("Port", "Port it.", workspace=work))
    (work / "first").unlink()
    write(work, {name: name * 2_000_000 for name in "abcd"})  # More than SQLite keeps in memory.
    assert run_script(KILLED).returncode == -signal.SIGKILL
    assert (history / "history.db").stat().st_size > 1_000_000
    before = tree(work)
    async with callboard.open_runtime(store) as runtime:
        task = await runtime.task("Port")
        assert [each.number for each in await task.versions()] == [1]
        await task.restore(1)
        assert os.listdir(work) == ["first"]
        await task.restore(2)
    assert tree(work) == before
