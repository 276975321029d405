import re
from contextlib import suppress

import psutil
import pytest


@pytest.fixture
async def own_session(owner):
    """For tests that would show nothing more if they also ran over a websocket."""
    return await owner.session("test")


@pytest.fixture(autouse=True)
def _no_agent_left(tmp_path):
    """A test that fails after killing its runtime would leave the agent, and so the keeper."""
    yield
    for log in tmp_path.glob("agent-*/log.jsonl"):
        for pid in re.findall(r'^\{"pid": (\d+)', log.read_text(), re.MULTILINE):
            with suppress(psutil.Error):
                if str(log.parent) in (process := psutil.Process(int(pid))).cmdline():
                    process.kill()
