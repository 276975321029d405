"""A project that is copied or moved takes its tasks along, and leaves the original alone."""

import shutil
from pathlib import Path

import pytest

import callboard
from callboard import CallboardError
from tests.fixtures.unpacking import untar
from tests.support import cli


def opened(project, store=".callboard"):
    return callboard.open_runtime(Path(project, store), serve=False)


def copy(source, target):
    shutil.copytree(source, target, symlinks=True)


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


async def begin(rt, **options):
    """Version 2 has the first draft. The workspace has gone on since."""
    task = await rt.create_task("Essay", "It is published.", **options)
    workspace = Path((await task.info()).workspace)
    (workspace / "draft").write_text("first")
    await task.save("Drafted.")
    (workspace / "draft").write_text("second")
    (workspace / "later").touch()
    return workspace


@pytest.fixture(autouse=True)
def _project(_own_folder):
    Path("project/src").mkdir(parents=True)


@pytest.mark.parametrize(
    ("workspace", "store", "settings"),
    [
        (None, ".callboard", {}),
        ("project", ".callboard", {}),
        ("link/src", ".callboard", {}),
        ("project/src", ".state/store", {}),
        (None, ".callboard", {"library": "project/plans", "workspaces": "project/work"}),
    ],
)
async def test_a_restore_in_a_copy_changes_only_the_copy(tmp_path, workspace, store, settings):
    Path("link").symlink_to("project")
    async with opened("project", store) as rt:
        await rt.configure_tasks(**settings)
        inside = (await begin(rt, workspace=workspace)).resolve().relative_to(tmp_path / "project")
    copy("project", "scratch")
    original, ours = files("project"), tmp_path / "scratch" / inside
    async with opened("scratch", store) as rt:
        task = await rt.task("essay")
        assert (await task.info()).workspace == str(ours)
        await task.restore(2)
        assert ((ours / "draft").read_text(), (ours / "later").exists()) == ("first", False)
        await rt.create_task("Another", "It is done.")
        plan = await task.plan_deletion()
        assert plan.removes[1:] == ([] if workspace else [str(ours)])
        await task.delete(plan)
    assert files("project") == original


def test_the_same_from_a_shell():
    def task(project, *arguments):
        done = cli("task", *arguments, "--store", f"{project}/.callboard")
        assert done.returncode == 0, done.stderr

    task("project", "create", "essay", "Publish", "--workspace", "project/src")
    Path("project/src/later").touch()
    shutil.copytree("project", "scratch", ignore=shutil.ignore_patterns("*socket*"))
    task("scratch", "restore", "essay", "1")
    assert [Path(each, "src/later").exists() for each in ("project", "scratch")] == [True, False]


@pytest.mark.parametrize("move", [copy, shutil.move])
async def test_references_outside_files_and_the_lock_move_too(tmp_path, move):
    for name in ("project/spec", "project/config", "elsewhere"):
        Path(name).write_text("old")
    async with opened("project") as rt:
        session = await rt.session("me")
        task = await session.create_task("Essay", "Done.", references=["project/spec", "elsewhere"])
        await task.save("Configured.", files=[tmp_path / "project/config"])
        await task.freeze("The port is 80")
        await task.advance()
    move("project", "scratch")
    move("scratch", "third")
    for name in ("third/spec", "third/config"):
        Path(name).write_text("new")
    original = files("project")
    async with opened("third") as rt:
        session = await rt.session("me")
        task = await session.task("essay")
        assert "The port is 80" in await session.card()
        sources = [str(tmp_path / "third/spec"), str(tmp_path / "elsewhere")]
        assert [each.source for each in await task.references()] == sources
        await task.add_references()
        assert (await task.read("refs/spec")).text == "new"
        assert f"Workspace: {tmp_path}/third/" in (await task.read("handoff")).text
        [change] = (await task.save("Moved.")).snapshot.changes
        assert (change.path, change.how) == (str(tmp_path / "third/config"), "changed")
        await task.restore(2, outside=True)
        assert Path("third/config").read_text() == "old"
    assert files("project") == original


async def test_a_task_of_format_1_moves_with_its_project(tmp_path):
    untar("project", Path(__file__).parents[1] / "fixtures/format-1/files.tar.xz")
    Path("project/workspace").mkdir(exist_ok=True)
    async with opened("project", "store") as rt:
        task = await rt.task("port")
        assert (await task.info()).workspace == str(tmp_path / "project/workspace")
        assert (await task.references())[0].source == str(tmp_path / "project/spec.md")
        await task.restore(2)
    assert Path("project/workspace/data.bin").read_bytes() == bytes(range(256))


async def test_a_copy_can_still_be_given_a_folder_of_the_original(tmp_path):
    async with opened("project") as rt:
        await begin(rt)
    copy("project", "scratch")
    async with opened("scratch") as rt:
        task = await rt.create_task("Other", "Done.", workspace="project/src")
        assert (await task.info()).workspace == str(tmp_path / "project/src")


@pytest.mark.parametrize("target", ["home/monday", "home/.callboard"])
async def test_a_store_that_moves_alone_keeps_its_workspaces(target):
    async with opened("project") as rt:
        workspace = await begin(rt)
    Path("home").mkdir()
    shutil.move("project/.callboard", target)
    async with opened(".", target) as rt:
        await (await rt.task("essay")).restore(2)
    assert (workspace / "draft").read_text() == "first"


async def test_a_store_put_among_other_files_does_not_restore_over_them():
    async with opened("project") as rt:
        await begin(rt, workspace="project")
    copy("project/.callboard", "home/.callboard")
    Path("home/mine").touch()
    async with opened("home") as rt:
        with pytest.raises(CallboardError, match="none of this task's files"):
            await (await rt.task("essay")).restore(2)
    assert Path("home/mine").exists()


async def test_a_folder_that_the_copy_lacks_is_not_restored_in_the_original():
    async with opened("project/app") as rt:
        await begin(rt, workspace="project/src")
    copy("project", "scratch")
    shutil.rmtree("scratch/src")
    original = files("project")
    async with opened("scratch/app") as rt:
        with pytest.raises(CallboardError, match="is a copy of"):
            await (await rt.task("essay")).restore(2)
    assert files("project") == original


@pytest.mark.parametrize("move", [copy, shutil.move])
@pytest.mark.parametrize("workspace", [".", "site"])
async def test_a_project_takes_over_no_folder_around_its_new_place(move, workspace):
    for folder in ("work/site", "work/app", "archive/site"):
        Path(folder).mkdir(parents=True)
    for file in ("work/app/main", "archive/site/mine"):
        Path(file).touch()
    async with opened("work/app") as rt:
        await begin(rt, workspace=f"work/{workspace}")
    move("work/app", "archive/app")
    async with opened("archive/app") as rt:
        task = await rt.task("essay")
        if move is copy:
            with pytest.raises(CallboardError, match="none of this task's files"):
                await task.restore(2)
        else:
            await task.restore(2)
            assert Path("work", workspace, "draft").read_text() == "first"
    assert list(Path("archive/site").iterdir()) == [Path("archive/site/mine")]


async def test_with_a_shared_library_a_copy_is_refused_and_a_move_is_followed():
    async with opened("project") as rt:
        await rt.configure_tasks(library="library")
        await begin(rt, workspace="project/src")
    copy("project", "scratch")
    async with opened("scratch") as rt:
        with pytest.raises(CallboardError, match="belongs to the project"):
            await (await rt.task("essay")).restore(2)
        [warning] = (await (await rt.task("essay")).save("Worked in the copy.")).warnings
        assert "project/src" in warning and "scratch were not saved" in warning
    shutil.move("project", "renamed")
    async with opened("renamed") as rt:
        await (await rt.task("essay")).restore(2)
    assert Path("renamed/src/draft").read_text() == "first"


async def test_a_restore_leaves_other_tasks_workspaces():
    async with opened("project") as rt, opened("project", "second") as other:
        outer = await rt.create_task("Outer", "Done.", workspace="project")
        inner = [await begin(rt, workspace="project/src"), await begin(other)]
        Path("project/junk").touch()
        restored = await outer.restore(1)
    assert [(each / "draft").read_text() for each in inner] == ["second", "second"]
    assert [each.path for each in restored.changes] == ["junk"]
    theirs = [each.path for each in restored.left if "another task's" in each.why]
    assert theirs == ["callboard-workspaces/task-001-essay", "src"]


async def test_a_wait_outlasts_a_change_of_library_and_a_restart():
    async with opened("project") as rt:
        task = await rt.create_task("Essay", "Done.")
        meta = Path((await task.info()).folder, "meta.md")
        wait = await (await rt.session("me")).create_wait(task, detach=True)
        await rt.configure_tasks(library="library")
    meta.write_text(meta.read_text().replace("planning", "completed"))
    async with opened("project") as rt:
        assert (await (await rt.session("me")).wait(wait.id)).ok
