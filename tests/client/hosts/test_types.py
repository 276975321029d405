import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.timeout(300)
def test_result_types_reach_the_caller():
    # From the root, so that it shares the settings and the cache of a plain `mypy`.
    command = [sys.executable, "-m", "mypy", HERE / "typed_sample.py"]
    done = subprocess.run(command, cwd=HERE.parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
