"""Runs a mixed load once, and then audits what a power cut before each of its syncs would leave.

    python -m tests.power [--items 3] [--cuts ALL] [--seed 1]

The moment before a sync is the worst: the most has been acknowledged since the disk last changed.
"""

import argparse
import contextlib
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import trio

from tests.campaign import processes
from tests.campaign.ledger import PATH, Ledger
from tests.power.audit import audit
from tests.power.disk import Disk, diverted_syncs, set_out, syncs_asked

_REPOSITORY = Path(__file__).resolve().parents[2]


def record(root, options):
    """The ledger, and each cut: what remains, and how many entries the ledger had by then."""
    ledger, cuts = Ledger(), []

    def cut():
        ledger.catch_up()
        cuts.append((disk.remains(), len(ledger.entries)))

    argv = [sys.executable, "-m", "tests.power.victim", str(options.seed), str(options.items)]
    sources = os.pathsep.join([*options.source, os.environ.get("PYTHONPATH", ""), str(_REPOSITORY)])
    with (
        contextlib.chdir(root),
        contextlib.closing(Disk(root)) as disk,
        diverted_syncs(root.parent) as (variables, listener),
    ):
        Path(PATH).touch()
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": sources, **variables}
        victim = subprocess.Popen(argv, env=env)
        for path in syncs_asked(listener, lambda: victim.poll() is not None):
            cut()
            disk.sync(path)
        cut()
    processes.sweep()
    if victim.returncode:
        sys.exit("The load failed.")
    return ledger, cuts


def faults_after(root, remains, entries):
    """At the same path, since a task names its workspace in full."""
    shutil.rmtree(root)
    root.mkdir()
    set_out(remains, root)
    (ledger := Ledger()).entries = entries
    with contextlib.chdir(root):
        faults = trio.run(audit, ledger)
    processes.sweep()
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=3, help="of each load")
    parser.add_argument("--cuts", type=int, help="audit only so many, the last among them")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--source", nargs=1, default=[], help="the load's copy of the package")
    options = parser.parse_args()
    processes.adopt_orphans()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(prefix="power-") as scratch:
        (root := Path(scratch).resolve() / "disk").mkdir()
        try:
            ledger, cuts = record(root, options)
            last, dice = len(cuts) - 1, random.Random(options.seed)
            chosen = [
                *sorted(dice.sample(range(last), last)[: (options.cuts or len(cuts)) - 1]),
                last,
            ]
            first_seen = {}
            for number in chosen:
                remains, known = cuts[number]
                for fault in faults_after(root, remains, ledger.entries[:known]):
                    first_seen.setdefault(fault, number)
        finally:
            processes.sweep()
    for fault, number in first_seen.items():
        print(f"{fault} (from cut {number})")
    print(f"{len(chosen)} of {len(cuts)} cuts, {known} entries, {len(first_seen)} faults")
    return bool(first_seen)


if __name__ == "__main__":
    sys.exit(main())
