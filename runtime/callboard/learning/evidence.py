"""What a repository says of retrieval and automation. Neither system is ever asked."""

import re
from pathlib import Path
from typing import Any, Literal

import orjson
from attrs import frozen

from callboard.learning import files, setup

_MOST_LINES = 8
_SCHEMA = "gitlearnos.external-receipt/v1"
_RAG = re.compile(r"(?ai)\b(?:rag\b|retriev(?:al|ed)\b|ingest|indexed\b)")
_AUTOMATION = re.compile(
    r"(?ai)\b(?:due-review|maintenance|verified|configured|requested|unavailable|disabled"
    r"|provider|task)(?![a-z])"
)
_OF_A_RUN = ("tz", "recurrence", "run_id", "occurrence_key", "repo_revision", "delivery_status")


@frozen
class Evidence:
    lines: list[str]
    """The first that mention it."""
    more_lines: int
    receipt: dict[str, str] | None

    @property
    def state(self) -> Literal["unknown", "reported", "externallyVerified"]:
        return "externallyVerified" if self.receipt else "reported" if self.lines else "unknown"


def rag(root: Path) -> Evidence:
    receipts = (_of_rag(_load(root, name, "rag")) for name in ("rag", "external-rag"))
    return _evidence(root, setup.COORDINATION, _RAG, next(filter(None, receipts), None))


def automation(root: Path) -> Evidence:
    receipts = (_of_run(_load(root, name, "scheduler")) for name in ("automation", "scheduler"))
    return _evidence(root, ("automation.md",), _AUTOMATION, next(filter(None, receipts), None))


def _evidence(
    root: Path, paths: tuple[str, ...], words: re.Pattern[str], receipt: dict[str, str] | None
) -> Evidence:
    text = "\n".join(files.text_at(root, path) or "" for path in paths)
    lines = [line for line in text.split("\n") if words.search(line)]
    shown = [files.line(line) for line in lines[:_MOST_LINES]]
    return Evidence(shown, len(lines) - len(shown), receipt)


def _load(root: Path, name: str, kind: str) -> dict[str, Any]:
    try:
        given = orjson.loads(files.text_at(root, f".gitlearnos/receipts/{name}.json") or "")
    except orjson.JSONDecodeError:
        return {}
    fits = isinstance(given, dict) and (given.get("schema"), given.get("kind")) == (_SCHEMA, kind)
    return given if fits else {}


def _of_rag(given: dict[str, Any]) -> dict[str, str] | None:
    steps = ("ingest", "query", "rebuild", "delete")
    if any(setup.setting(given, f"{step}.status") != "completed" for step in steps):
        return None
    if not all(setup.setting(given, f"{each}.evidence") for each in (*steps, "source_boundary")):
        return None
    return _summary(given, id="doc_id")


def _of_run(given: dict[str, Any]) -> dict[str, str] | None:
    if given.get("result") not in ("completed", "skipped"):
        return None
    needed = _OF_A_RUN if given.get("message_id", "") is None else (*_OF_A_RUN, "message_id")
    if not all(setup.setting(given, key) for key in needed):
        return None
    return _summary(given, id="task_id", repoRevision="repo_revision")


def _summary(given: dict[str, Any], **own: str) -> dict[str, str] | None:
    keys = {"kind": "kind", "provider": "provider", "observedAt": "observed_at", **own}
    summary = {name: files.line(setup.setting(given, key)) for name, key in keys.items()}
    return summary if all(summary.values()) else None
