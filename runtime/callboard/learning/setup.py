"""Whether a folder is a learner's repository, and what its setup still lacks."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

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
    for key in ("setup.answers.goal", "setup.answers.subject", "setup.answers.material"):
        answer = _at(settings, key)
        if not answer or (isinstance(answer, str) and _is_undecided(answer)):
            found.append(key)
    if setting(settings, key := "setup.answers.rag_choice").lower() not in ("enabled", "declined"):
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
