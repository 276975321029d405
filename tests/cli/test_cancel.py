from pathlib import Path

import pytest

from tests.support import cli_json, eventually, run_script


@pytest.mark.parametrize("what", [["group-1"], ["--session", "ci"]])
def test_cancelling_a_crashed_run_starts_none_of_its_queued_commands(what):
    run_script(
        """
        ci = await rt.session("ci")
        commands = ["while test ! -e gate; do sleep 0.01; done", "touch deployed"]
        await ci.run_all(commands, limit=1)
        crash()
        """
    )
    Path("gate").touch()
    eventually(lambda: cli_json("ps", "--store", "store")[0]["status"] == "succeeded")
    last = cli_json("cancel", *what, "--store", "store")[-1]
    assert (last["id"], last["status"], last["attempt"]) == ("job-2", "cancelled", 0)
    assert not Path("deployed").exists()
