import os
import shutil
from pathlib import Path

import pytest

import callboard
from callboard import CallboardError, InvalidInputError, NotFoundError


async def made(runtime, name, **options):
    task = await runtime.create_task(name, "A goal.", **options)
    info = await task.info()
    return task, Path(info.folder), Path(info.workspace)


async def test_names_in_any_script_work_and_none_escapes(owner, store):
    names = ["解析器", "हिन्दी", "../../up", "/", "🎉", ".new", "C++", "C", "task: x", "長" * 200]
    for name in names:
        _, folder, workspace = await made(owner, name)
        assert (folder.parent, workspace.parent.name) == (store / "tasks", "callboard-workspaces")
    assert [(await owner.task(name)).name for name in names] == names
    assert sorted(each.name for each in await owner.tasks()) == sorted(names)
    for name in ("../tasks", "task:..", "task:../tasks/c"):
        with pytest.raises(NotFoundError):
            await owner.task(name)


async def test_a_name_is_used_once_and_an_ambiguous_one_lists_its_matches(owner):
    await made(owner, "Port lexer")
    await made(owner, "Port parser")
    assert (await owner.task("PARS")).name == "Port parser"
    with pytest.raises(InvalidInputError, match=r"'Port lexer'.*'Port parser'"):
        await owner.task("port")
    with pytest.raises(InvalidInputError, match="already"):
        await made(owner, "port  LEXER")
    with pytest.raises(InvalidInputError, match="one line"):
        await made(owner, "a\nstatus: completed")


async def test_the_handle_of_a_deleted_task_never_reaches_another(owner):
    task, _, _ = await made(owner, "port")
    await made(owner, "report")
    await task.delete(await task.plan_deletion())
    with pytest.raises(NotFoundError):
        await task.save("Into the wrong task.")


async def test_a_damaged_task_hides_no_other_and_can_be_deleted(owner):
    task, folder, workspace = await made(owner, "Bad 任务")
    _, good, _ = await made(owner, "Good")
    (folder / "meta.md").write_bytes(b"\xff")
    bad, fine = await owner.tasks()
    assert (bad.status, fine.status) == ("damaged", "planning")
    assert "bad-任务/meta.md is not UTF-8" in bad.problem
    with pytest.raises(CallboardError, match="not UTF-8"):
        await task.save("No.")
    task = await owner.task("Bad 任务")
    await task.delete(await task.plan_deletion())
    assert [each.exists() for each in (folder, workspace, good)] == [False, True, True]


async def test_deleting_lists_first_and_removes_just_that_even_if_held(owner):
    session = await owner.session("a")
    task, folder, workspace = await made(session, "Port")
    await task.advance()
    plan = await task.plan_deletion()
    assert (plan.removes, folder.exists()) == ([str(folder), str(workspace)], True)
    other, _, _ = await made(owner, "Other", workspace=workspace)
    with pytest.raises(CallboardError, match="would now remove"):
        await task.delete(plan)
    assert (await other.delete(await other.plan_deletion())).keeps == [str(workspace)]
    await task.delete(plan)
    assert not (folder.exists() or workspace.exists())
    assert "You hold" not in await session.card()
    again, _, _ = await made(session, "Port")
    assert (await again.save("Afresh.")).task.version == 2


async def test_deleting_never_removes_a_folder_that_was_not_made_for_the_task(owner, store):
    task, folder, workspace = await made(owner, "Port")
    copy = shutil.copytree(workspace, Path("mine").resolve())
    meta = folder / "meta.md"
    meta.write_text(meta.read_text().replace(str(workspace), str(copy)))
    assert (await task.delete(await task.plan_deletion())).keeps == [str(copy)]
    assert copy.exists()
    (store / "tasks/project").mkdir()
    (store / "tasks/project/goal.md").write_text("Not a task.")
    with pytest.raises(CallboardError, match="may not be a task"):
        await (await owner.task("project")).plan_deletion()


async def test_a_refused_creation_leaves_nothing(owner, store):
    for wrong in ({"workspace": "missing"}, {"workspace": store}, {"references": ["missing"]}):
        with pytest.raises(InvalidInputError):
            await made(owner, "Port", **wrong)
    assert (await owner.tasks(), os.listdir("callboard-workspaces")) == ([], [])


async def test_settings_outlast_the_process_and_workspaces_are_numbered(store):
    async with callboard.open_runtime(store) as rt:
        with pytest.raises(InvalidInputError, match="outside the store"):
            await rt.configure_tasks(workspaces=store / "tasks")
        await rt.configure_tasks(library="library", workspaces="work")
        await made(rt, "One")
    async with callboard.open_runtime(store) as rt:
        await made(rt, "Two")
    assert sorted(os.listdir("work")) == ["task-001-one", "task-002-two"]
    assert Path("library/two/meta.md").exists()
