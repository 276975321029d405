"""Codex runs what the user's own rules allow unasked, outside its sandbox, and no setting stops it.

The rules are Starlark, whose syntax is a subset of Python's. They are read here, and never run.
"""

import ast
import itertools
import shlex
from pathlib import Path
from typing import Any

from callboard.agents.policy import Effect, Policy
from callboard.kernel import oserrors
from callboard.kernel.errors import InvalidInputError


def check_rules(home: Path, policy: Policy) -> None:
    """Raises InvalidInputError if a rule in `home` may let Codex do more than `policy` does."""
    for path in sorted(home.glob("rules/*.rules")):
        with oserrors.explained(f"read {path}", InvalidInputError):
            text = path.read_bytes()
        try:
            freer = [each.lineno for each in ast.parse(text).body if not _is_within(each, policy)]
        except (SyntaxError, ValueError) as error:
            raise InvalidInputError(f"Codex's rules in {path} cannot be read: {error}.") from None
        if freer:
            raise InvalidInputError(
                f"Codex cannot be held to the permissions {policy.permissions!r}: line {freer[0]} "
                f"of {path} may let it act without asking. Remove that rule, or allow the same "
                "here, as with --allow 'git pull *'."
            )


def _is_within(statement: ast.stmt, policy: Policy) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("host_executable"))):
            return True
        case ast.Expr(ast.Call(ast.Name("prefix_rule" | "network_rule"), [], keywords)):
            try:
                rule = {each.arg: ast.literal_eval(each.value) for each in keywords}
                return rule.get("decision") in ("prompt", "forbidden", "deny") or all(
                    policy.judge("exec_command", Effect("command", "", (each,))) == "run"
                    for each in _commands(rule["pattern"])
                )
            except (KeyError, TypeError, ValueError):
                return False
    return False


def _commands(pattern: list[Any]) -> list[str]:
    """One for each prefix that it matches, with an argument that only a wildcard admits."""
    choices = ([each] if isinstance(each, str) else each for each in pattern)
    return [shlex.join([*words, "ANY-ARGUMENT"]) for words in itertools.product(*choices)]
