"""Ids read `job-12`: a kind, and a number that a store never gives out twice."""

import re

_ID = re.compile(r"([a-z]+)-[1-9][0-9]{0,17}")


def kind_of(text: str) -> str | None:
    """The kind that `text` names, or None if it is not an id."""
    match = _ID.fullmatch(text)
    return match and match[1]


def number_of(id: str) -> int:
    return int(id.rpartition("-")[2])
