"""After `cp -a project scratch`, nothing done in the copy reaches the original."""

import shutil
from pathlib import Path

import pytest

import callboard
from callboard.models import call
from tests.teams.members import Crew, in_turn
from tests.writeback.repos import Repo, isolate


@pytest.fixture
def project(monkeypatch):
    isolate(monkeypatch)
    return Repo.make("project")


def opened(folder):
    return callboard.open_runtime(Path(folder, ".callboard"), serve=False)


def copy():
    shutil.copytree("project", "scratch", symlinks=True)
    return opened("scratch")


async def start_member(project):
    async with opened("project") as runtime:
        team = await (lead := await runtime.session("lead")).create_team("t")
        await lead.host(Crew().agent(cwd=project.root))
        await (await team.start("ann", "Wait.", worktree=project.root)).result()


async def test_a_member_neither_works_in_the_originals_worktree_nor_takes_it_along(project):
    await start_member(project)
    before = project.files()
    async with copy() as runtime:
        lead, team = await runtime.session("lead"), await runtime.team("t")
        crew = Crew(ann=in_turn(call("file_write", path="a.txt", content="hers")))
        await lead.host(crew.agent(cwd="scratch"))
        (sent,) = await team.send("Write.", to="ann")
        assert "is a copy of" in (await (await runtime.job(sent.job)).wait()).reason
        (kept,) = await team.dismiss("ann")
    assert "this store is a copy" in kept
    assert project.files() == before


async def test_a_store_that_has_moved_is_no_copy(project):
    await start_member(project)
    Path("elsewhere").mkdir()
    Path("project/.callboard").rename("elsewhere/.callboard")
    async with opened("elsewhere") as runtime:
        assert await (await runtime.team("t")).dismiss("ann") == []
    assert not Path("project/.worktrees/t/ann").exists()


async def test_a_plan_is_committed_only_from_the_original(project):
    project.sh("echo 'mode: manual' > writeback.yml")
    async with opened("project") as runtime:
        pending = await project.apply(runtime)
    for store, status in ((copy, "refused"), (lambda: opened("project"), "committed")):
        assert project.head == pending.revision
        async with store() as runtime:
            await runtime.approve(pending.approval)
            assert (await (await runtime.session("test")).receipt(pending.plan)).status == status


async def test_a_scheduled_command_is_paused(project):
    async with opened("project") as runtime:
        session = await runtime.session("test")
        made = await session.schedule(command="rm mine", every=3600, cwd=project.root)
    async with copy() as runtime:
        schedule = await runtime.schedule(made.id)
        assert (await schedule.info()).status == "paused"
        with pytest.raises(callboard.CallboardError, match="is a copy of"):
            await schedule.resume()
    async with opened("project") as runtime:
        assert [each.status for each in await runtime.schedules()] == ["active"]


@pytest.mark.parametrize("relation", ["copy", "stranger"])
async def test_a_store_that_noted_no_path_is_known_as_a_copy_by_its_events(project, relation):
    async def queue(folder):
        async with opened(folder) as runtime:
            session = await runtime.session("test")
            go = await session.create_wait(callboard.signal("go"), detach=True)
            return await session.run("touch ran", cwd=project.root, after=go, detach=True)

    job = await queue("project")
    if relation == "copy":
        shutil.copytree("project", "scratch", ignore=shutil.ignore_patterns("keeper"))
    else:
        await queue("scratch")
    Path("scratch/.callboard/journal.db-home").unlink()  # As in format 1.
    async with opened("scratch") as runtime:
        assert (await (await runtime.job(job.id)).info()).settled == (relation == "copy")
