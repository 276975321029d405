"""`ps`, `logs`, `pool` and `prune`."""

import json
import os
from functools import partial
from pathlib import Path

import trio

from tests.support import cli, cli_json


def test_ps_lists_and_filters_finished_jobs_with_escapes_as_text():
    cli("run", "--session", "a/b", "true \x1b[2J", "exit 3")
    cli("run", "true")
    table = cli("ps").stdout
    assert table.splitlines()[2].split()[:3] == ["job-2", "failed", "3"]
    assert r"true \x1b[2J" in table
    assert [job["id"] for job in cli_json("ps", "--session", "a")] == ["job-1", "job-2"]
    assert [job["id"] for job in cli_json("ps", "--status", "succeeded", "-n", 1)] == ["job-3"]


def test_logs_gives_the_cleaned_view_a_part_or_the_bytes():
    cli("run", r"printf '\033[1ma1\nb\na2\n'; echo e >&2")
    assert cli("logs", "job-1", "--stream", "stdout").stdout == "a1\nb\na2\n"
    assert cli("logs", "job-1", "--grep", "^a", "-n", 1).stdout == "a2\n"
    assert "\x1b[1ma1" in cli("logs", "job-1", "--raw").stdout
    unknown = cli("logs", "job-9")
    assert (unknown.returncode, "job-9" in unknown.stderr) == (2, True)


def test_looking_makes_no_store():
    for command in ("ps", "prune"):
        done = cli(command)
        assert (done.returncode, "There is no store" in done.stderr) == (2, True)
    assert not os.listdir()


def test_the_environment_names_the_store_unless_it_is_empty():
    cli("run", "true", env={**os.environ, "CALLBOARD_STORE": "elsewhere"})
    cli("run", "true", env={**os.environ, "CALLBOARD_STORE": ""})
    assert sorted(os.listdir()) == [".callboard", "elsewhere"]


def test_a_pool_keeps_jobs_apart():
    assert cli_json("pool", "gpu", 1) == [
        {"name": "gpu", "size": 1, "running": 0, "queued": 0, "rate": None, "per_s": None}
    ]
    alone = "mkdir busy && sleep 0.05 && rmdir busy"
    assert cli("run", "-j", 3, "--pool", "gpu", alone, alone, alone).returncode == 0
    assert cli("pool", "cpu").returncode == 2


def test_prune_gives_the_disk_back():
    def size():
        return sum(path.stat().st_size for path in Path(".callboard").glob("job-*/**/*"))

    cli("run", "-q", "head -c 3000000 /dev/zero")
    assert "0 jobs" in cli("prune", "--older-than", "1h").stdout
    assert size() > 3_000_000
    assert cli_json("prune")["removed"]["job"] == 1
    assert size() < 100_000
    assert cli_json("ps") == []


async def test_ps_gets_a_long_list_from_the_owner_page_by_page(owner, store):
    session = await owner.session()
    await (await session.map(abs, range(5002))).wait()
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ps = partial(cli, "ps", "--store", store, "--json", "-n", 5001, env=env)
    done = await trio.to_thread.run_sync(ps)
    assert [job["id"] for job in json.loads(done.stdout)] == [f"job-{n}" for n in range(2, 5003)]
    assert "feed.oneshot" in done.stderr and "callboard.client.runtime" not in done.stderr
