"""Damaged command lines, templates and lists of inputs are read rightly, or refused."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from callboard.jobs.cli import inputs
from callboard.jobs.cli.spelling import halt_of, limit_of
from callboard.jobs.cli.templates.placeholders import Template, has_placeholder, needs_input
from callboard.jobs.commands.pipelines import forgiving_closed_pipes
from callboard.jobs.resuming.named import in_command
from callboard.workflows.cli.arguments import keywords_of
from tests import mutating
from tests.cli.test_parallel import NAMES, PLACES
from tests.mutating import Trials, rewrite

SCRIPTS = [
    *PLACES,
    "for x in {.} {/}; do [[ $x = a ]] && echo $(( 1 + 2 )) | cat; done |& cat <(echo {#})",
    "f() { case {} in (a|b) echo `echo ${x:-$'a'}` ;; esac; }; if f; then f | f; fi",
    "cat <<'A' <<B | python3 -c 'print(1)' {//}\n{}\nA\n$(echo {})\nB\n",
]


def typed(rng, good):
    """No argument of a program can hold a NUL."""
    return mutating.text(rng, good).replace("\0", "")


def parses(script):
    return not subprocess.run(["bash", "-nc", "--", script], capture_output=True).returncode


def test_a_damaged_template_is_filled_or_refused():
    for rng in (trials := Trials(150)):
        command, names = typed(rng, rng.choice(SCRIPTS)), [*map(os.fsdecode, rng.sample(NAMES, 2))]
        whole = rng.choice([None, None, None, typed(rng, "@")])
        with trials.of(command, names, whole):
            has_placeholder(command), needs_input(command), list(in_command(command, os.getcwd()))
            [filled] = Template(command, 2, whole).fill_all([names])
            assert "\0" not in filled


@pytest.mark.slow
def test_a_damaged_name_comes_back_from_the_shell_as_it_went_in():
    template = Template("\n".join(PLACES))
    for rng in (trials := Trials(40, refusal=())):
        name = mutating.data(rng, os.fsencode(typed(rng, "a b/c.txt"))).replace(b"\0", b"")
        with trials.of(shell := rng.choice(["bash", "sh"]), name):
            [command] = template.fill_all([[os.fsdecode(name)]])
            printed = subprocess.run([shell, "-c", command], capture_output=True).stdout
            assert printed == (name + b"\0") * len(PLACES)


@pytest.mark.slow
def test_neither_a_name_nor_a_guarded_pipe_changes_whether_a_script_parses():
    """Bash only reads these: damaged commands are better not run."""
    for rng in (trials := Trials(100)):
        command, name = typed(rng, rng.choice(SCRIPTS)), os.fsdecode(rng.choice(NAMES))
        with trials.of(command, name):
            [plain] = Template(command).fill_all([["plain.txt"]])
            if parses(plain):
                assert parses(forgiving_closed_pipes(plain))
                assert parses(*Template(command).fill_all([[name]]))


def test_a_damaged_list_gives_only_its_own_names():
    for rng in (trials := Trials(150)):
        data = mutating.data(rng, mutating.text(rng, "\ufeffa b\r\n\nc/d\n-é\n").encode())
        rewrite(Path("list"), data)
        with trials.of(data):
            names = [os.fsencode(name) for name in inputs.read("list", null=True)]
            assert data in (b"\0".join(names), b"\0".join([*names, b""]))
            lines = [os.fsencode(name) for name in inputs.read("list", null=False)]
            assert all(line.strip() and b"\n" not in line and line in data for line in lines)


def test_a_damaged_option_is_taken_or_refused():
    for rng in (trials := Trials(150)):
        with trials.of(limit := typed(rng, rng.choice(["50%", "+2", "-1", "8"]))):
            assert limit_of(limit) is None or limit_of(limit) > 0
        with trials.of(halt := typed(rng, "soon,fail=1")):
            assert halt_of(halt) in ("soon", "now", None)
        with trials.of(pair := typed(rng, 'order={"items": [1.5e3, "tea"]}')):
            json.dumps(keywords_of([pair]), allow_nan=False)
