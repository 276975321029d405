"""Turns the arguments and the input of `callboard run` into its list of commands."""

import os
import sys
from itertools import product

from callboard.jobs.cli import inputs
from callboard.jobs.cli.command_file import read_commands
from callboard.jobs.cli.spelling import SEPARATORS, has_blank
from callboard.jobs.cli.templates.placeholders import Template, has_placeholder, needs_input
from callboard.jobs.handles.starts import gather
from callboard.kernel.errors import InvalidInputError

_BOTH_MEANINGS = (
    "callboard: The command has a placeholder, so stdin is read to its end, but it is silent.\n"
    "  If the braces are the command's own, press Ctrl-C and add:  < /dev/null\n"
    "  If input is on its way, wait. To be spared this note, add:  :::: -"
)


def collect(
    words: list[str], file: str | None, *, null: bool, replace: str | None
) -> tuple[list[str], list[str]]:
    """The commands, and a tag for each. There are none only if an input was empty."""
    split = next((at for at, word in enumerate(words) if word in SEPARATORS), len(words))
    commands, given = words[:split], words[split:]
    for command in commands:
        _check_text(command)
    if given or null or replace is not None:
        if file is not None:
            raise InvalidInputError("-f names a file of commands. For one of inputs: :::: FILE")
        sources = _sources(given or ["::::", "-"], null=null)
        return _fill(commands, sources, replace)
    if file is None and inputs.stdin_may_have_some() and _asks_for_stdin(commands):
        if names := inputs.read("-", null=False, if_silent=_BOTH_MEANINGS):
            return _fill(commands, [names], None)
        # A pipe is empty if `find` found nothing, and also in many a program that has no input.
        if any(map(needs_input, commands)):
            _say("stdin is empty, so nothing was run. If the braces are literal, add < /dev/null.")
            return [], []
        _say("stdin is empty, so the command keeps its braces.")
    elif file is None and len(commands) == 1 and inputs.waits_in_a_pipe():
        _say("stdin is not read. To run the command for each of its lines, add:  :::: -")
    todo = _as_written(commands, file)
    return todo, todo


def _asks_for_stdin(words: list[str]) -> bool:
    """Several commands take no input, but one that plainly wants some must not run without."""
    return any(map(needs_input if _are_several(words) else has_placeholder, words))


def _are_several(words: list[str]) -> bool:
    return len(words) > 1 and any(map(has_blank, words))


def _sources(words: list[str], *, null: bool) -> list[list[str]]:
    sources, separator = list[list[str]](), ""
    for word in words:
        if word in SEPARATORS:
            if (separator := word).endswith("+"):
                raise InvalidInputError(f"{word} is not supported. Only ::: and :::: are.")
            sources += [[]] if word == ":::" else []
        elif separator == ":::":
            sources[-1].append(word)
        else:
            sources.append(inputs.read(word, null=null))
    if words[-1] == "::::":
        raise InvalidInputError("Name a file of inputs after ::::, or - for stdin.")
    return sources


def _fill(
    words: list[str], sources: list[list[str]], replace: str | None
) -> tuple[list[str], list[str]]:
    if _are_several(words):
        raise InvalidInputError(
            f"With input there is one command, and these are {len(words)} arguments. Quote the "
            "whole command as one, as in callboard run 'gzip {} && ls {}.gz'. If the braces are "
            "the commands' own, add < /dev/null."
        )
    template = Template(" ".join(words), len(sources), replace) if words else None
    rows = gather(product(*sources))
    tags = [" ".join(row) for row in rows]
    if not rows:
        _say("The input is empty, so nothing was run.")
    if template is None:  # The inputs are the commands.
        for command in tags:
            _check_text(command)
        return tags, tags
    return template.fill_all(rows), tags


def _as_written(commands: list[str], file: str | None) -> list[str]:
    for command in commands:
        if command.startswith("{") and has_placeholder(command) and not has_blank(command):
            raise InvalidInputError(
                f"There is no input for {command}. Pipe it in, or put it after :::. If the braces "
                "are literal, quote the whole command as one argument."
            )
    for command in commands:
        if command.startswith("-"):
            raise InvalidInputError(
                f"{command!r} is not a command. Each argument is a job of its own, so quote a "
                "command with its arguments, as in callboard run 'ls -l'."
            )
    if file is None and not commands and not os.isatty(0):
        file = "-"
    if todo := [*commands, *(() if file is None else read_commands(file))]:
        return todo
    raise InvalidInputError(
        "There are no commands to run. Give them as arguments, as in callboard run 'make a' "
        "'make b', or one a line with -f FILE or on stdin."
    )


def _check_text(command: str) -> None:
    try:
        command.encode()
    except UnicodeEncodeError:
        raise InvalidInputError(f"{command!r} is not UTF-8. Put it in a script.") from None


def _say(line: str) -> None:
    print(f"callboard: {line}", file=sys.stderr)
