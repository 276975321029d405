"""What a version takes of a workspace, and what a restore puts back."""

import json
import os
import shutil
import stat
import sys
from pathlib import Path

import attrs
import pytest

from callboard import CallboardError, NotFoundError
from tests.tasks.workspaces import git, named, tree, write

MAX_LISTED = 200


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def begin(owner, work):
    """Makes a task of the workspace as it then is. Returns that, and its first version."""

    async def create():
        task = await owner.create_task("Port", "Port it.", workspace=work)
        return task, (await task.versions())[0]

    return create


async def save(task, *outside):
    return (await task.save("Saved.", files=list(map(str, outside)))).snapshot


async def history_of(task):
    (database,) = Path((await task.info()).folder).rglob("history.db")
    return database.parent


def changes_of(found):
    return [(each.path, each.how) for each in found.changes]


async def test_a_version_says_what_changed(work, begin):
    write(work, {"kept": "1", "edited": "1", "old/gone": "1"})
    task, _ = await begin()
    write(work, {"edited": "2", "new/file": "1"})
    shutil.rmtree(work / "old")
    (work / "empty").mkdir()
    version = await save(task)
    assert changes_of(version) == [
        ("edited", "changed"),
        ("empty/", "added"),
        ("new/file", "added"),
        ("old/gone", "removed"),
    ]
    index = (await task.read("index")).text
    assert version.files == 3 and "gone" not in index
    assert all(path in index for path in ("edited", "kept", "new/file"))
    await save(task)
    assert (await task.versions(last=2))[1:] == [version]
    assert [each.number for each in await task.versions(last=10)] == [3, 2, 1]
    with pytest.raises(NotFoundError, match="version 6"):
        await task.diff(6, 1)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such names")
async def test_a_name_that_is_not_utf8_is_escaped_in_answers_and_restored_exactly(work, begin):
    write(work, {os.fsdecode(b"caf\xe9"): "text"})
    task, version = await begin()
    assert named(version.changes) == ["caf\\xe9"]
    assert "caf" in (await task.read("index")).text
    json.dumps(attrs.asdict(version), ensure_ascii=False).encode()
    (work / os.fsdecode(b"caf\xe9")).unlink()
    await task.restore(1)
    assert os.listdir(os.fsencode(work)) == [b"caf\xe9"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads and writes everything")
async def test_unreadable_things_are_left_alone_and_read_only_folders_are_restored(work, begin):
    write(work, {"closed/file": "1", "secret": "1", "fixed/file": "1"})
    (work / "fixed").chmod(0o555)
    task, _ = await begin()
    write(work, {"fixed/file": "2"})
    for name in ("closed", "secret"):
        (work / name).chmod(0)
    restored = await task.restore(1)
    (work / "closed").chmod(0o700)
    assert named(restored.left) == ["closed", "closed/file", "secret"]
    assert (work / "fixed/file").read_text() == "1"
    assert stat.S_IMODE((work / "fixed").stat().st_mode) == 0o555


@pytest.mark.parametrize("repository", [True, False])
async def test_ignored_files_are_neither_copied_nor_touched(tmp_path, work, begin, repository):
    if repository:
        git(work, "init")
    write(work, {".gitignore": "*.env\nbuild/\n", "a.env": "SECRET", "build/out": "SECRET"})
    write(work, {"sub/.gitignore": "!public.env\n", "sub/public.env": "1", ":(top)b.env": "SECRET"})
    task, first = await begin()
    assert named(first.changes) == [".gitignore", "sub/.gitignore", "sub/public.env"]
    assert b"SECRET" not in (await history_of(task) / "history.db").read_bytes()
    write(work, {".gitignore": "*.log\n", "new/run.log": "mine", "new/code": "1"})
    restored = await task.restore(1)
    assert changes_of(restored) == [(".gitignore", "changed"), ("new/code", "removed")]
    assert all((work / name).exists() for name in ("a.env", "build/out", "new/run.log"))


async def test_each_repository_has_its_own_rules_and_runs_no_program(
    tmp_path, work, begin, monkeypatch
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
    _, first = await begin()
    assert named(first.changes) == ["broken/", "forced.gen", "inner/yes.gen"]
    assert not (tmp_path / "ran").exists()


async def test_a_workspace_in_an_ignored_folder_follows_its_own_rules(tmp_path, work, begin):
    git(tmp_path, "init")
    write(tmp_path, {".gitignore": "*\n", "work/.gitignore": "no\n", "work/no": "", "work/yes": ""})
    _, first = await begin()
    assert named(first.changes) == [".gitignore", "yes"]


async def test_without_git_ignore_rules_are_not_guessed(work, begin, monkeypatch):
    monkeypatch.setenv("PATH", str(work))
    write(work, {"file": ""})
    task, first = await begin()
    assert first.files == 1
    write(work, {".gitignore": "file\n"})
    with pytest.raises(CallboardError, match="`git` must be installed"):
        await save(task)


async def test_outside_files_stay_tracked_and_are_restored_only_when_asked(tmp_path, begin):
    config, later, unseen = (tmp_path / "etc" / name for name in ("config", "later", "unseen"))
    write(tmp_path, {"etc/config": "1"})
    task, _ = await begin()
    await save(task, config, later)
    write(tmp_path, {"etc/config": "2", "etc/later": "2", "etc/unseen": "2"})
    assert named((await save(task, unseen)).changes) == [str(config), str(later), str(unseen)]
    assert len((await task.restore(2)).left) == 3
    assert config.read_text() == "2"
    assert named((await task.restore(2, outside=True)).left) == [str(unseen)]
    assert (config.read_text(), later.exists(), unseen.exists()) == ("1", False, True)
    (tmp_path / "etc").rename(tmp_path / "real")
    (tmp_path / "etc").symlink_to("real")
    assert (await task.restore(3, outside=True)).changes == []
    assert config.read_text() == "1"


async def test_a_diff_applies_as_a_patch_and_stores_nothing(tmp_path, work, begin):
    lines = [f"line {n}\n" for n in range(5000)]
    write(work, {"long": "".join(lines), "gone": "bye\n", "same": "x\n" * 20, "open": "a"})
    task, _ = await begin()
    shutil.copytree(work, tmp_path / "copy")
    lines[2000:2001], lines[2050:2050] = [], ["new\r\n"]
    write(work, {"long": "".join(lines), "added": "你好\n", "same": "x\n" * 21, "open": "b"})
    (work / "gone").unlink()
    stored = tree(await history_of(task))
    (tmp_path / "patch").write_text((await task.diff(1)).patch)
    assert tree(await history_of(task)) == stored
    git(tmp_path / "copy", "apply", "../patch")
    assert tree(tmp_path / "copy") == tree(work)


async def test_a_diff_is_bounded_and_says_what_it_left_out(work, begin):
    task, _ = await begin()
    write(work, {"0-binary": "\0", "0-huge": "x" * 600_000, "0-long": "line\n" * 20_000})
    write(work, {f"file-{n}": "text\n" for n in range(MAX_LISTED)})
    version, diff = await save(task), await task.diff(1, 2)
    assert version.changed == diff.changed == MAX_LISTED + 3
    assert len(version.changes) == len(diff.changes) == MAX_LISTED
    for words in ("is binary", "too large to compare", "would be too long", "3 more changes"):
        assert words in diff.patch
