"""`callboard actors`. It asks the store's owner, and starts none."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from callboard.cli import options
from callboard.cli.text import plain, print_json, print_table
from callboard.client.feed.oneshot import ask
from callboard.client.feed.reach import reach
from callboard.kernel.store import require
from callboard.kernel.text import count

Actor = dict[str, Any]
_MOST_JOBS = 20
"""Shown under one parent. `--json` has them all."""


def actors(*, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    found = _from_owner(require(store))
    if json:
        print_json(found)
    elif found:
        children = defaultdict(list)
        for actor in found:
            children[actor["parent"]].append(actor)
        rows = (row for root in children[None] for row in _rows(root, children, "", ""))
        print_table([("PID", "MAILBOX", "RESTARTS", "ACTOR"), *rows])
    else:
        print("No actors: no process has this store open.")


def _from_owner(store: Path) -> list[Actor]:
    while owner := reach(store, start=False):
        with suppress(ConnectionError):  # It has just left, and another may have come.
            return list(ask(owner, "actor.list"))
    return []


def _rows(
    actor: Actor, children: dict[str | None, list[Actor]], branch: str, indent: str
) -> Iterator[tuple[str, ...]]:
    title = plain(f"{actor['kind']} {actor['name']}".rstrip(), 100)
    note = "" if actor["answering"] else "  (not answering)"
    mailbox = "-" if actor["mailbox"] is None else str(actor["mailbox"])
    yield str(actor["pid"]), mailbox, str(actor["restarts"]), branch + title + note
    below = children[actor["id"]]
    hidden = {each["id"] for each in [each for each in below if each["kind"] == "job"][_MOST_JOBS:]}
    shown = [each for each in below if each["id"] not in hidden]
    for child in shown:
        fork, stem = ("└── ", "    ") if child is shown[-1] and not hidden else ("├── ", "│   ")
        yield from _rows(child, children, indent + fork, indent + stem)
    if hidden:
        yield "", "", "", f"{indent}└── and {count(len(hidden), 'more job')}"
