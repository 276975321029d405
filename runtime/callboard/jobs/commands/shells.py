"""Which shell reads a command that is a string."""

import os
import shutil

from callboard.jobs.events import POSIX_SHELL, Command

AUTO = "auto"
"""As a choice of shell: bash where it exists, and otherwise `/bin/sh`."""


def find(choice: str | None) -> str:
    if choice != AUTO:
        return choice or POSIX_SHELL
    folders = filter(os.path.isabs, [*os.get_exec_path(), *os.defpath.split(os.pathsep)])
    return shutil.which("bash", path=os.pathsep.join(folders)) or POSIX_SHELL


def is_bash(shell: str) -> bool:
    return os.path.basename(shell) == "bash"


def argv_to_run(command: Command) -> tuple[str, ...]:
    if not command.shell:
        return command.argv
    shell, script = command.interpreter, command.argv[0]
    if not is_bash(shell):
        return (shell, "-c", script)
    bash = (shell, "--norc")  # Under ssh it would read ~/.bashrc, which is written for a person.
    if not command.pipefail:
        return (*bash, "-c", script)
    from callboard.jobs.commands.pipelines import forgiving_closed_pipes

    return (*bash, "-o", "pipefail", "-c", forgiving_closed_pipes(script))
