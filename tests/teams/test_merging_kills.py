"""The merge queue through kill -9 of the runtime, and of a merge itself, at any moment."""

import random
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import PATIENCE_S, cli_json, eventually, script
from tests.teams.repos import as_the_person_left_it, files_on, git, new_repository

pytestmark = pytest.mark.slow
TICKETS = 8
CREW = f"""
    lead = await session.create_team("t", merge="repo", check="! grep -l '<<<<' *")
    await lead.add_all(
        {{"subject": str(n), "key": f"k{{n}}", "blocked_by": [f"k{{n - 3}}"] * (n > 2)}}
        for n in range({TICKETS})
    )

    async def labour(name):
        team = await (await rt.session(name)).join("t")
        while ticket := await team.next_ticket(detach=True):
            folder, number = Path(ticket.folder), int(ticket.subject)
            if not ticket.job:
                assert number < 3 or (folder / f"file{{number - 3}}").exists()
                (folder / f"file{{number}}").write_text("made")
                listed = "".join(sorted(each.name + "\\n" for each in folder.glob("file*")))
                (folder / "shared").write_text(listed)
            with contextlib.suppress(callboard.CheckFailedError, callboard.StaleError):
                await team.complete(ticket)

    print("working", flush=True)
    async with trio.open_nursery() as nursery:
        for name in ("ann", "bob", "cat"):
            nursery.start_soon(labour, name)
"""


def kill_a_merge(repo):
    for each in psutil.process_iter(["cmdline"]):
        words = each.info["cmdline"] or [""]
        if "callboard.teams.merging.job" in words and str(repo) in words[-1]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


@pytest.mark.parametrize("seed", range(2))
def test_each_ticket_is_merged_once(launch, tmp_path, seed):
    chance, repo = random.Random(seed), new_repository(tmp_path)
    argv = script(CREW, prelude="import contextlib\nfrom pathlib import Path")
    with as_the_person_left_it(repo):
        for _ in range(8):
            process = launch(argv)
            assert process.stdout.readline() == "working\n"
            time.sleep(chance.uniform(0, 0.6))
            if chance.random() < 0.4:
                kill_a_merge(repo)
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL)
        assert launch(argv).wait(2 * PATIENCE_S) == 0
    files = files_on(repo)
    assert files.pop("shared").split() == sorted(files) == [f"file{n}" for n in range(TICKETS)]
    tickets = cli_json("ticket", "list", "--store", "store")
    assert [[e["what"] for e in t["history"]].count("completed") for t in tickets] == [1] * TICKETS
    landed = git(repo, "log", "--first-parent", "--format=%s", "main..t/integration").splitlines()
    assert len(set(landed)) == TICKETS
    git(repo, "fsck", "--strict")


def test_a_merge_goes_on_and_is_recorded_after_its_runtime_has_died(launch, tmp_path):
    repo = new_repository(tmp_path)
    check = f"cd {tmp_path}; echo ran >> checks; until [ -e go ]; do sleep 0.05; done"
    body = f"""
        team = await session.create_team("t", merge="repo", check={check!r})
        ticket = await team.claim(await team.add("Work"))
        open(ticket.folder + "/made", "w").close()
        await team.complete(ticket, "the result")
    """
    process = launch(script(body))
    eventually(Path("checks").exists)
    process.kill()
    Path("go").touch()
    eventually(lambda: "made" in files_on(repo))
    cli_json("wait", "ticket-1", "--store", "store")
    assert cli_json("ticket", "show", "ticket-1", "--store", "store")["result"] == "the result"
    assert Path("checks").read_text() == "ran\n"
