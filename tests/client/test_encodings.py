"""Output in an encoding that lacks some of its characters."""

import os
import subprocess

from tests.support import CALLBOARD, cli


def test_what_a_latin_1_terminal_cannot_show_is_escaped():
    def shown(*words):
        latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
        return subprocess.run(
            [CALLBOARD, *words], env=latin, capture_output=True, check=True
        ).stdout

    assert cli("run", "echo é 日").returncode == 0
    for words in (["ps"], ["logs", "job-1"], ["search", "echo"]):
        assert b"\xe9 \\u65e5" in shown(*words), words
    assert shown("logs", "job-1", "--raw") == "é 日\n".encode()
