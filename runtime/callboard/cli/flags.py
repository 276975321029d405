"""A refused request names its fields, but the user typed flags."""

import re

_FLAGS = {
    "limit": "--jobs", "timeout_s": "--timeout", "older_than_s": "--older-than", "name": "NAME",
    "size": "SIZE", "job": "JOB", "text": "TEXT", "ids": "ID", "payload": "PAYLOAD",
    "prompt": "PROMPT", "to": "--session", "approval": "ID",
}  # fmt: skip
_SUBCOMMAND_FLAGS = {
    "timeout_s": "--timeout", "after_s": "--after", "every_s": "--every", "scopes": "--scope",
    "text": "TEXT", "ticket": "TICKET", "member": "MEMBER", "schedule": "ID",
}  # fmt: skip
_TASK_FLAGS = {
    "task": "NAME", "goal": "GOAL", "summary": "SUMMARY", "items": "--item", "references": "--ref",
    "decisions": "--decision", "frozen": "--freeze", "blockers": "--blocker", "errors": "--error",
    "reviews": "--review", "files": "--file", "facts": "FACTS", "words": "WORDS", "paths": "PATHS",
    "document": "DOCUMENTS", "version": "VERSION", "old": "OLD", "new": "NEW",
    "lock_s": "--lock-for",
}  # fmt: skip
_BY_FEATURE = {
    "task": _TASK_FLAGS,
    **dict.fromkeys(("team", "ticket", "goal", "schedule"), _SUBCOMMAND_FLAGS),
}
_FIELD = r"(?:^|(?<=; ))(?:round\.|tickets\.0\.)?(\w+)(?:\.(\d+))?[\w.]*: "


def in_flags(message: str) -> str:
    if not (refusal := re.fullmatch(r"Invalid (\w+)\.\w+\. (.*)", message, re.DOTALL)):
        return message
    flags = _BY_FEATURE.get(refusal[1], _FLAGS)

    def as_typed(match: re.Match[str]) -> str:
        field, index = match.groups()
        if field == "commands" and index:
            return f"Command {int(index) + 1}: "
        return flags.get(field, f"--{field.replace('_', '-')}") + ": "

    return re.sub(_FIELD, as_typed, refusal[2])
