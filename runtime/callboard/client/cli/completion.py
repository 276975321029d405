"""Completion scripts, written from the parser. They hold every name, so Tab starts no program."""

import re
from typing import Annotated, Literal

from cyclopts import Parameter

from callboard.cli.app import make_app


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="Whose script to print.")], /
) -> None:
    print(script := make_app().generate_completion(shell=shell))
    if shell == "bash":  # Where the script has nothing to offer. Bash 3 has no `compopt`.
        print("compopt -o default callboard 2> /dev/null || :")
    elif shell == "zsh":  # It only defines a function, and zsh autoloads a file as one's body.
        function = re.findall(r"^(\w+)\(\) \{", script, re.M)[-1]
        print(f'compdef {function} callboard\n[[ -z $compstate ]] || {function} "$@"')
