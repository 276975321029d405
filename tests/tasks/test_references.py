import os
import shutil
from pathlib import Path

import pytest

import callboard


@pytest.fixture
async def task(owner):
    return await owner.create_task("Port", "Port it.")


@pytest.fixture
def refs(store):
    return store / "tasks/port/refs"


async def test_a_copy_is_read_only_and_is_refreshed_in_place(task, refs):
    Path("spec").mkdir()
    for name in ("spec/a", "spec/gone", "secret"):
        Path(name).write_text("old")
    Path("spec/link").symlink_to("../secret")
    await task.add_references("spec", "secret")
    Path("spec/a").write_text("new")
    Path("spec/gone").unlink()
    Path("secret").unlink()
    assert [each.path for each in await task.add_references()] == ["refs/spec", "refs/secret"]
    assert os.listdir(refs / "spec") == ["a"]
    assert [(refs / name).read_text() for name in ("spec/a", "secret")] == ["new", "old"]
    assert not (refs / "spec/a").stat().st_mode & 0o222


async def test_one_over_a_limit_is_only_registered_until_it_shrinks(task, refs):
    Path("many").mkdir()
    for n in range(200):
        Path("many", str(n)).touch()
    Path("large").touch()
    os.truncate("large", (100 << 20) + 1)
    assert [e.path for e in await task.add_references("many", "large")] == ["refs/many", None]
    Path("many/200").touch()
    os.truncate("large", 1)
    assert [each.path for each in await task.add_references()] == [None, "refs/large"]
    assert os.listdir(refs) == ["large"]


async def test_namesakes_and_odd_names_each_get_a_copy(task, refs):
    names = ["a/规范.md", "b/规范.md", "a/.draft", "a/x ← y"]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    added = await task.add_references(*names)
    shutil.rmtree("a")
    assert [(refs.parent / each.path).read_text() for each in added] == names


async def test_the_store_is_never_copied(task, refs, store):
    Path("file").touch()
    for wrong in (store, "missing"):
        with pytest.raises(callboard.InvalidInputError):
            await task.add_references("file", wrong)
    [added] = await task.add_references(".")
    assert sorted(os.listdir(refs.parent / added.path)) == ["callboard-workspaces", "file"]
