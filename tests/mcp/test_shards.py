"""Work outlives the client, the server and the daemon. A ledger outside the store is the judge."""

import re
from itertools import accumulate
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.support import CALLBOARD, GATE, PATIENCE_S, is_alive, kill_daemon, lines_of, soon

SHARD = f"""
echo start $1 >> ledger
{GATE}
seq 2000
code=$(( $1 % 4 == 1 ? $1 + 10 : 0 ))
echo last words of shard $1
echo end $1 $code >> ledger
exit $code
"""


def connect():
    arguments = ["mcp", "--hold", str(PATIENCE_S)]
    return Client(StdioServerParameters(command=CALLBOARD, args=arguments, cwd=Path.cwd()))


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text


def ledger(kind):
    return [line.split()[1:] for line in lines_of("ledger") if line.startswith(kind)]


@pytest.mark.usefixtures("launch")  # It opens the gate, however the test ends.
async def test_a_new_client_gets_each_shards_true_result_after_server_and_daemon_are_killed():
    Path("shard.sh").write_text(SHARD)
    async with connect() as client:
        commands = [f"sh shard.sh {n}" for n in range(1, 13)]
        assert "as group-1" in await call(client, "job_start", commands=commands, limit=3)
        await soon(lambda: len(ledger("start")) == 3)
        (server,) = (
            child
            for child in psutil.Process().children()
            if is_alive(child.pid) and "mcp" in child.cmdline() and child.cwd() == str(Path.cwd())
        )
        server.kill()
        await soon(lambda: not is_alive(server.pid))

    async with connect() as client:
        listed = await call(client, "job_list")
        assert (listed.count(" running"), listed.count(" queued")) == (3, 9), listed

    kill_daemon()
    Path("go").touch()
    await soon(lambda: len(ledger("end")) == 3)  # With nobody but the keeper to see it.

    async with connect() as client:
        reply = await call(client, "wait_create", ids=["group-1"])

    assert sorted(int(n) for (n,) in ledger("start")) == list(range(1, 13))
    steps = (1 if line.startswith("start") else -1 for line in lines_of("ledger"))
    assert max(accumulate(steps)) == 3
    told = re.findall(r"job-(\d+) (?:succeeded|failed) \(exit code (\d+)\)", reply)
    for named in re.findall(r"These succeeded too: (.*)", reply):
        told += [(n, "0") for n in re.findall(r"job-(\d+)", named)]
    true = [(n, code) for n, code in ledger("end")]  # In a new store, shard N is job-N.
    assert "9 succeeded, 3 failed" in reply
    assert len(true) == 12
    assert sorted(told) == sorted(true), reply
    assert re.findall(r"last words of shard (\d+)", reply) == ["1", "5", "9"]
    assert len(reply.encode()) < 2000
