"""Whether a folder is a learner's repository, and what its setup still lacks."""

import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from callboard.learning import files

AUTHORITY = "gitlearnos.yml"
COORDINATION = (AUTHORITY, "dashboard.md", "automation.md")
REQUIRED = (*COORDINATION, "AGENTS.md", "learner-profile.md")
_NOTHING = ("", "~", "null", "none", "undecided")
_IDENTITY = {"role": "learner", "kind": "learner-repository", "template": "false"}


def _at(settings: Any, path: str) -> Any:
    for key in path.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def setting(settings: dict[Any, Any], path: str) -> str:
    """Empty unless it is text."""
    return value.strip() if isinstance(value := _at(settings, path), str) else ""


def zone(settings: dict[Any, Any], notes: list[str]) -> tzinfo:
    """The learner's. If it is not known, the reason is added to `notes`."""
    if name := setting(settings, "automation.time_zone"):
        try:
            return ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            notes.append(f"automation.time_zone, {name!r}, is no time zone, so days are in UTC.")
    return UTC


def why_no_learner(settings: dict[Any, Any]) -> str | None:
    id = setting(settings, "identity.repo_id").lower()
    lacking = [
        f"identity.{key}: {wanted}"
        for key, wanted in _IDENTITY.items()
        if setting(settings, f"identity.{key}").lower() != wanted
    ]
    if id in _NOTHING or re.search("replace-with|placeholder|example|template", id):
        lacking.insert(0, "an identity.repo_id of its own")
    return f"{AUTHORITY} needs {', '.join(lacking)}." if lacking else None


def goals(root: Path) -> list[str]:
    paths = (f"{subject}/goals/main-goal.md" for subject in files.subjects(root, []))
    return [path for path in paths if files.text_at(root, path) is not None]


def missing(root: Path, settings: dict[Any, Any]) -> list[str]:
    """Nothing is written until this is empty."""
    found = [path for path in REQUIRED if files.text_at(root, path) is None]
    if not goals(root):
        found.append("subjects/<subject>/goals/main-goal.md")
    # A set-up says where its RAG is. An older one says only whether it has any.
    rag = ["rag_provider", "rag_storage"]
    if all(_at(settings, f"setup.answers.{name}") is None for name in rag):
        rag = []
    for key in (f"setup.answers.{name}" for name in ("goal", "subject", "material", *rag)):
        answer = _at(settings, key)
        if not answer or (isinstance(answer, str) and _is_undecided(answer)):
            found.append(key)
    choice = setting(settings, key := "setup.answers.rag_choice").lower()
    if not rag and choice not in ("enabled", "declined"):
        found.append(key)
    try:
        datetime.fromisoformat(setting(settings, "setup.completed_at"))
    except ValueError:
        found.append("setup.completed_at")
    if why_no_learner(settings):
        found.append(f"{AUTHORITY}: identity: learner")
    return found


def _is_undecided(answer: str) -> bool:
    """`none` is an answer: a learner may have no material."""
    return answer.strip().lower() in ("", "~", "null", "undecided")
