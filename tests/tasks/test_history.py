import json
import os
import random
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import attrs
import pytest

from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError, StoreError
from callboard.kernel.store import Store
from callboard.tasks.history.values import MAX_LISTED, Change, Limits
from callboard.tasks.history.versions import History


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


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def tree(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (
                os.readlink(path) if stat.S_ISLNK(mode) else (mode, content)
            )
    return found


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def named(entries):
    return [each.path for each in entries]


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


def test_a_version_says_what_changed(work, history):
    write(work, {"kept": "1", "edited": "1", "old/gone": "1"})
    take(history, 7)
    write(work, {"edited": "2", "new/file": "1"})
    shutil.rmtree(work / "old")
    (work / "empty").mkdir()
    version = take(history, 8)
    assert version.changes == [
        Change("edited", "changed"),
        Change("empty/", "added"),
        Change("new/file", "added"),
        Change("old/gone", "removed"),
    ]
    assert (version.files, history.paths()) == (3, ["edited", "kept", "new/file"])
    take(history, 9)
    assert history.versions(upto=8, last=1) == [version]
    assert [each.number for each in history.versions(upto=9, last=10)] == [9, 8, 7]
    with pytest.raises(NotFoundError, match="version 6"):
        history.diff(6, 7)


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


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such names")
def test_a_name_that_is_not_utf8_is_escaped_in_answers_and_restored_exactly(work, history):
    write(work, {os.fsdecode(b"caf\xe9"): "text"})
    version = take(history, 1)
    assert named(version.changes) == history.paths() == ["caf\\xe9"]
    json.dumps(attrs.asdict(version), ensure_ascii=False).encode()
    (work / os.fsdecode(b"caf\xe9")).unlink()
    go_back(history, 1, 2)
    assert os.listdir(os.fsencode(work)) == [b"caf\xe9"]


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


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads and writes everything")
def test_unreadable_things_are_left_alone_and_read_only_folders_are_restored(work, history):
    write(work, {"closed/file": "1", "secret": "1", "fixed/file": "1"})
    (work / "fixed").chmod(0o555)
    take(history, 1)
    write(work, {"fixed/file": "2"})
    for name in ("closed", "secret"):
        (work / name).chmod(0)
    restored = go_back(history, 1, 2)
    (work / "closed").chmod(0o700)
    assert named(restored.left) == ["closed", "closed/file", "secret"]
    assert (work / "fixed/file").read_text() == "1"
    assert stat.S_IMODE((work / "fixed").stat().st_mode) == 0o555


@pytest.mark.parametrize("repository", [True, False])
def test_ignored_files_are_neither_copied_nor_touched(tmp_path, work, history, repository):
    if repository:
        git(work, "init")
    write(work, {".gitignore": "*.env\nbuild/\n", "a.env": "SECRET", "build/out": "SECRET"})
    write(work, {"sub/.gitignore": "!public.env\n", "sub/public.env": "1", ":(top)b.env": "SECRET"})
    take(history, 1)
    assert history.paths() == [".gitignore", "sub/.gitignore", "sub/public.env"]
    assert b"SECRET" not in (tmp_path / "history/history.db").read_bytes()
    write(work, {".gitignore": "*.log\n", "new/run.log": "mine", "new/code": "1"})
    restored = go_back(history, 1, 2)
    assert restored.changes == [Change(".gitignore", "changed"), Change("new/code", "removed")]
    assert all((work / name).exists() for name in ("a.env", "build/out", "new/run.log"))


def test_each_repository_has_its_own_rules_and_runs_no_program(
    tmp_path, work, history, monkeypatch
):
    write(tmp_path, {".gitignore": "*.gen\n", "hook": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    write(work, {"forced.gen": "", "no.gen": "", "inner/yes.gen": "", "inner/private": ""})
    (tmp_path / "hook").chmod(0o755)
    git(tmp_path, "init")
    git(work, "add", "--force", "forced.gen")
    git(work / "inner", "init")
    write(work, {"inner/.git/info/exclude": "private\n", "broken/.git": "gitdir: gone\n"})
    for folder in (tmp_path, work / "inner"):
        git(folder, "config", "core.fsmonitor", str(tmp_path / "hook"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other-index"))
    take(history, 1)
    assert history.paths() == ["forced.gen", "inner/yes.gen"]
    assert not (tmp_path / "ran").exists()


def test_a_workspace_in_an_ignored_folder_follows_its_own_rules(tmp_path, work, history):
    git(tmp_path, "init")
    write(tmp_path, {".gitignore": "*\n", "work/.gitignore": "no\n", "work/no": "", "work/yes": ""})
    take(history, 1)
    assert history.paths() == [".gitignore", "yes"]


def test_without_git_ignore_rules_are_not_guessed(work, history, monkeypatch):
    monkeypatch.setenv("PATH", str(work))
    write(work, {"file": ""})
    assert take(history, 1).files == 1
    write(work, {".gitignore": "file\n"})
    with pytest.raises(CallboardError, match="`git` must be installed"):
        take(history, 2)


def test_stores_and_the_library_are_never_copied(work):
    write(work, {"code": "", ".gitignore": "", "library/task/meta.md": "", "marker": ""})
    with Store.own(work), Store.own(work / "other"):
        never = [work, work / "library", work / "marker"]
        history = History(work / "library/task/history", work, never)
        take(history, 1)
    assert history.paths() == [".gitignore", "code"]


def test_outside_files_stay_tracked_and_are_restored_only_when_asked(tmp_path, history):
    config, later, unseen = (tmp_path / "etc" / name for name in ("config", "later", "unseen"))
    write(tmp_path, {"etc/config": "1"})
    take(history, 1, config, later)
    write(tmp_path, {"etc/config": "2", "etc/later": "2", "etc/unseen": "2"})
    assert named(take(history, 2, unseen).changes) == [str(config), str(later), str(unseen)]
    assert len(go_back(history, 1, 3).left) == 3
    assert config.read_text() == "2"
    assert named(go_back(history, 1, 4, outside=True).left) == [str(unseen)]
    assert (config.read_text(), later.exists(), unseen.exists()) == ("1", False, True)
    (tmp_path / "etc").rename(tmp_path / "real")
    (tmp_path / "etc").symlink_to("real")
    assert go_back(history, 2, 5, outside=True).changes == []
    assert config.read_text() == "1"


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


def test_a_diff_applies_as_a_patch_and_stores_nothing(tmp_path, work, history):
    lines = [f"line {n}\n" for n in range(5000)]
    write(work, {"long": "".join(lines), "gone": "bye\n", "same": "x\n" * 20, "open": "a"})
    take(history, 1)
    shutil.copytree(work, tmp_path / "copy")
    lines[2000:2001], lines[2050:2050] = [], ["new\r\n"]
    write(work, {"long": "".join(lines), "added": "你好\n", "same": "x\n" * 21, "open": "b"})
    (work / "gone").unlink()
    stored = tree(tmp_path / "history")
    (tmp_path / "patch").write_text(history.diff(1, None).patch)
    assert tree(tmp_path / "history") == stored
    git(tmp_path / "copy", "apply", "../patch")
    assert tree(tmp_path / "copy") == tree(work)


def test_a_diff_is_bounded_and_says_what_it_left_out(work, history):
    take(history, 1)
    write(work, {"0-binary": "\0", "0-huge": "x" * 600_000, "0-long": "line\n" * 20_000})
    write(work, {f"file-{n}": "text\n" for n in range(MAX_LISTED)})
    version, diff = take(history, 2), history.diff(1, 2)
    assert version.changed == diff.changed == MAX_LISTED + 3
    assert len(version.changes) == len(diff.changes) == MAX_LISTED
    for words in ("is binary", "too large to compare", "would be too long", "3 more changes"):
        assert words in diff.patch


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
