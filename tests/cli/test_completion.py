"""Tab in real shells. `callboard` is a script that notes each call, so Tab is seen to make none."""

import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

from tests.support import cli, installed

SHELLS = {
    "bash": (["--norc", "-i"], ". ./_callboard"),
    "zsh": (["-f", "-i"], "fpath+=$PWD; autoload compinit; compinit -u -D"),
    "fish": (["--no-config", "-i"], "source ./_callboard"),
}
TYPED = {
    "workf\tsho\t": "workflow show",
    "run --line-b\t": "run --line-buffer",
    "logs job-1 --stream stde\t": "logs job-1 --stream stderr",
    "run gzip ::: som\t": "run gzip ::: some.csv",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_choices_and_files(shell):
    options, setup = SHELLS[shell]
    argv = [installed(shell), *options]
    Path("_callboard").write_text(cli("completion", shell).stdout)
    Path("some.csv").touch()
    Path("bin").mkdir()
    Path("bin/callboard").write_text('#!/bin/sh\necho "$@" >> called\necho "DONE$((6 * 7))"\n')
    Path("bin/callboard").chmod(0o755)
    env = {"PATH": f"{Path.cwd()}/bin:{os.defpath}", "HOME": os.getcwd(), "TERM": "dumb"}
    ours, theirs = pty.openpty()
    with (
        open(ours, "r+b", buffering=0) as screen,
        open(theirs),
        subprocess.Popen(argv, env=env, preexec_fn=lambda: os.login_tty(theirs)) as process,
    ):
        try:
            for line in [f"{setup}; callboard ready", *(f"callboard {each}" for each in TYPED)]:
                screen.write(f"{line}\n".encode())
                shown = b""
                while b"DONE42" not in shown:
                    assert select.select([screen], [], [], 60)[0], shown
                    shown += screen.read(4096)
        finally:
            process.kill()
    assert Path("called").read_text().splitlines() == ["ready", *TYPED.values()]
