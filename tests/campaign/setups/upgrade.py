"""The last release is killed under load, then the migration of its store, then its successor.

That release's own campaign makes the first life, with the same loads, keys and ledger.
"""

import itertools
import json
import os
import random
import signal
import sqlite3
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from tests.campaign.audit import FALSE
from tests.campaign.ledger import note
from tests.campaign.loads import LOADS
from tests.campaign.plan import Move
from tests.campaign.setups.owner import Owner
from tests.fixtures.release import extract

_FIRST_LIFE = """
import collections, json, sys, trio
from tests.campaign import victim
trio.run(victim.live, *json.loads(sys.argv[1]), collections.Counter())
"""
_MOST_STATEMENTS = 24


def halt_in_the_migration(statements):
    """After so many statements, or before its commit. It is too short to hit by timing."""
    real, counted = sqlite3.connect, []

    def trace(sql):
        if counted or sql.startswith("ALTER TABLE"):
            counted.append(sql)
            if len(counted) > statements or sql == "COMMIT":
                note("halting", before=sql)
                signal.pause()

    def connect(*args, **options):
        connection = real(*args, **options)
        connection.execute("PRAGMA cache_size = 1")  # So that pages reach the disk early.
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = connect


def migrated(seen):
    if (format := seen.query("PRAGMA user_version")) != [(2,)]:
        yield FALSE, f"the store has format {format}"


class Upgrade(Owner):
    loads: ClassVar = {name: load for name, load in LOADS.items() if name != "worker"}
    checks = (*Owner.checks, migrated)
    others = ()
    per_store = 5

    def moves(self, dice):
        *first, last = self.round(self.loads)
        return itertools.chain(first, itertools.repeat(last))

    def round(self, loads):
        migrating = Move("halted"), Move("halted"), Move("opening")
        return [Move("of the release", tuple(loads)), *migrating, Move("under load", tuple(loads))]

    @contextmanager
    def surroundings(self):
        with tempfile.TemporaryDirectory() as folder, super().surroundings():
            self._release = extract(Path(folder), "runtime", "tests")
            yield

    def live(self, move, seed, done, begun=None):
        if move and move.moment == "of the release":
            argv = [sys.executable, "-c", _FIRST_LIFE, json.dumps([seed, move.loads])]
            path = os.pathsep.join(map(str, [self._release / "runtime", self._release]))
            os.execve(sys.executable, argv, os.environ | {"PYTHONPATH": path})
        if move and move.moment == "halted":
            halt_in_the_migration(random.randrange(_MOST_STATEMENTS))
        super().live(move, seed, done, begun)

    def scars(self, seen):
        exits = [end for end in seen.events("job.ended") if "exit_code" in end]
        return {
            "migrations cut short": len(seen.ledger.all("halting")),
            "commands adopted with their exit code": seen.outlived("job.started", exits),
        }


SETUP = Upgrade()
