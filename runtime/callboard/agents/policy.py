"""Which tool calls run, which are refused, and which are put to a person. It is not a sandbox."""

import re
import shlex
from collections.abc import Awaitable, Callable, Iterable
from fnmatch import fnmatchcase
from typing import Literal, get_args

from attrs import evolve, field, frozen

from callboard.agents.approvals.ops import ApprovalInfo
from callboard.agents.conversations.values import Permissions, least_of
from callboard.kernel.errors import InvalidInputError

_ORDER: tuple[Permissions, ...] = get_args(Permissions)
# With any of these, a line may be more than one command, or not the command that it seems.
_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}\\!#\x00-\x08\x0a-\x1f]")


@frozen
class Effect:
    """What a call would do, as a person is shown it."""

    kind: Literal["command", "write", "granted", "authority"]
    """Only `read-only` stops what is `granted`: a write that something else decides on, or the
    undoing of the agent's own work.
    `authority` changes what is granted, so no permission or rule spares it the question.
    """
    summary: str
    subjects: tuple[str, ...] = ()
    """What rules are matched against: its commands, or its path. With none, no rule applies."""
    queue: str | None = None
    """Where it runs, if not here. Only a rule that names that queue covers it."""


def _rules(given: Iterable[str]) -> tuple[str, ...]:
    rules = (given,) if isinstance(given, str) else tuple(given)
    if wrong := [rule for rule in rules if not isinstance(rule, str) or not rule.strip()]:
        raise InvalidInputError(f"A rule is text, such as 'pytest *'; not {wrong[0]!r}.")
    return tuple(rule.strip() for rule in rules)


@frozen
class Policy:
    """Which of an agent's tool calls run, which are refused, and which are put to a person.

    | Permissions       | Writes  | Commands |
    |-------------------|---------|----------|
    | `read-only`       | refused | refused  |
    | `ask`             | ask     | ask      |
    | `workspace-write` | run     | ask      |
    | `full`            | run     | run      |

    Only `read-only` refuses `job_cancel`, removing from or deleting a group, resuming or deleting a
    schedule, and editing or reassigning a ticket. `wait_cancel` always runs. A merge with no check
    is a write.

    Args:
        permissions: A row of the table.
        allow: Rules for what runs without asking: `git status` that command, `pytest *` that one
            with any arguments, `write:docs/*` those files, `tool:NAME` that tool on this machine,
            `tool:mcp__git__*` those whose names begin so, `queue:NAME` any command on that
            queue, and `workflow:NAME` a start of that workflow.
        ask: Puts the question to a person, and returns True for a yes. An answer on the page
            counts too, if it comes first.
        wait: With no `ask` and no page open, wait for an answer instead of taking it for no.

    Raises:
        InvalidInputError: The permissions are unknown, or a rule is not text.
    """

    permissions: Permissions = field(default="ask")
    allow: tuple[str, ...] = field(default=(), converter=_rules)
    ask: Callable[[ApprovalInfo], bool | Awaitable[bool]] | None = None
    wait: bool = False

    @permissions.validator
    def _check(self, _: object, value: str) -> None:
        if value not in _ORDER:
            raise InvalidInputError(f"Permissions are one of {', '.join(_ORDER)}; not {value!r}.")

    def judge(self, tool: str, effect: Effect | None) -> Literal["run", "ask", "refuse"]:
        """What to do with a call of `tool` that would have `effect`. With none, it runs."""
        if effect is None:
            return "run"
        if self.permissions == "read-only":
            return "refuse"
        if effect.kind == "authority":
            return "ask"
        if effect.queue:
            is_named = f"queue:{effect.queue}" in self.allow
        else:
            is_named = any(_admits_tool(rule, tool) for rule in self.allow)
        if self.permissions == "full" or effect.kind == "granted" or is_named:
            return "run"
        if effect.kind == "write" and self.permissions == "workspace-write":
            return "run"
        admits = _admits_command if effect.kind == "command" else _admits_path
        allowed = (any(admits(rule, subject) for rule in self.allow) for subject in effect.subjects)
        return "run" if effect.subjects and all(allowed) else "ask"

    def for_child(self, wanted: Permissions | None) -> "Policy":
        """A subagent's policy: this one, with the `wanted` permissions if those are fewer."""
        return evolve(self, permissions=least_of(self.permissions, wanted))


def _admits_command(rule: str, command: str) -> bool:
    if rule.startswith(("write:", "tool:", "queue:")):
        return False
    if rule == command.strip(" "):
        return True
    if rule.split()[-1] != "*" or _SHELL_SYNTAX.search(command):
        return False
    try:
        start, words = shlex.split(rule[:-1]), shlex.split(command)
    except ValueError:
        return False
    return words[: len(start)] == start


def _admits_tool(rule: str, tool: str) -> bool:
    return rule.startswith("tool:") and fnmatchcase(tool, rule.removeprefix("tool:"))


def _admits_path(rule: str, path: str) -> bool:
    return rule.startswith("write:") and fnmatchcase(path, rule.removeprefix("write:"))
