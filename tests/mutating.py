"""Seeded damage to good input. FUZZ_SEED and FUZZ_TIMES choose another run, or a longer one."""

import json
import os
import random
import traceback

from callboard import CallboardError

SEED = int(os.environ.get("FUZZ_SEED", "1"))
TIMES = int(os.environ.get("FUZZ_TIMES", "1"))
PIECES = [
    *"\0\t\n\r\x1b\x85\u2028\ufeff\\\"'`#*-,/:~[]{}()<>=&!%0",
    *"\u00b2\u0663\u0130\uff1a\u0301\U0001f600",
    *["\r\n", "\n\n", "```\n", "\n## ", "<!--", "-->", "——", "..", "-1", "nan", "1e999", "9" * 30],
]
VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    1e300,
    2**63,
    "",
    "x",
    "\0",
    "..",
    "/",
    [],
    [1],
    [[]],
    {},
    {"": 1},
]


def text(rng, good):
    for _ in range(rng.choice((1, 1, 2, 5))):
        start, other = rng.randint(0, len(good)), rng.randint(0, len(good))
        if rng.random() < 0.3:  # Where a value or a line begins, damage changes the most.
            start = good.find(rng.choice(" \n"), start) + 1
        piece = rng.choice(PIECES)
        new = rng.choice(("", piece, piece, piece * 4, good[other : other + rng.randint(1, 40)]))
        good = good[:start] + new + good[start + rng.choice((0, 0, 1, 1, 3, 30)) :]
    return good


def data(rng, good):
    at = rng.randint(0, len(good))
    return good[:at] + rng.randbytes(rng.randint(0, 2)) + good[at + rng.choice((0, 1, 1, 50)) :]


def value(rng, good):
    """One part of a JSON value is replaced, renamed or left out."""
    if not (good and isinstance(good, dict | list)) or rng.random() < 0.1:
        return (
            text(rng, good) if isinstance(good, str) and rng.random() < 0.5 else rng.choice(VALUES)
        )
    copy = good.copy()
    key = rng.choice(list(good) if isinstance(good, dict) else range(len(good)))
    if rng.random() < 0.75:
        copy[key] = value(rng, good[key])
    elif (taken := copy.pop(key)) and isinstance(good, dict):
        copy[text(rng, key)] = taken
    return copy


def encoded(rng, good):
    return text(rng, json.dumps(good)) if rng.random() < 0.2 else json.dumps(value(rng, good))


def rewrite(path, data):
    """Some file systems flush a file that is truncated and written again."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


class Trials:
    """`with trials.of(given):` lets a refusal pass, and keeps each other fault for the end."""

    def __init__(self, count, refusal=CallboardError):
        self._count, self._refusal, self._faults = count * TIMES, refusal, {}
        self._given, self._accepted = None, 0

    def __iter__(self):
        rng = random.Random(SEED)
        for _ in range(self._count):
            yield rng
        assert not self._faults, f"FUZZ_SEED={SEED}\n" + "\n".join(self._faults.values())
        assert self._accepted, "every input was refused, so little was tried"

    def of(self, *given):
        self._given = given
        return self

    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        self._accepted += error is None
        if isinstance(error, Exception) and not isinstance(error, self._refusal):
            last = traceback.extract_tb(trace)[-1]
            where = f"{kind.__name__} at {last.filename}:{last.lineno}"
            self._faults.setdefault(where, f"{where}: {error!s:.300}\n  from {self._given!a:.900}")
        return isinstance(error, Exception)
