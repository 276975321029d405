"""Recognises a provider's key in a job's output, after the key itself has left the disk.

They also let another process blank the owner's secrets without being sent them.
A fingerprint is a key's first characters, which say where to look, its length, and its hash.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator

from callboard.kernel import api_keys

_START_CHARS = 3


def take(keys: Iterable[str]) -> str:
    return json.dumps(sorted((key[:_START_CHARS], len(key), _hash(key)) for key in keys))


def find(fingerprints: str, text: str) -> Iterator[str]:
    """The keys that are whole in `text`."""
    for start, length, digest in json.loads(fingerprints):
        place = text.find(start)
        while place >= 0 and _hash(text[place : place + length]) != digest:
            place = text.find(start, place + 1)
        if place >= 0:
            yield text[place : place + length]


def blank(fingerprints: Iterable[str], text: str) -> str:
    found = (key for each in fingerprints for key in find(each, text))
    return api_keys.redact(text, api_keys.among(found))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
