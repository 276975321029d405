"""Kill a runtime under load, again and again, and audit its stores. Exits with 1 on any fault."""

import argparse
import gc
import importlib
import multiprocessing
import os
import pkgutil
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import callboard
from tests.campaign import figures, processes
from tests.campaign.audit import audit
from tests.campaign.evidence import Evidence
from tests.campaign.setups import SHARES, setup_named
from tests.campaign.siege import Siege

_NOT_NEEDED = (
    "__main__",
    ".cli",
    ".mcp.",
    ".daemon",
    ".queues.",
    ".anthropic",
    ".openai",
    ".endpoint",
    ".integrations",
)
_FAULTS_SHOWN = 10


def positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {number}")
    return number


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.campaign", description=__doc__)
    add = parser.add_argument
    add("--kills", type=positive, default=1000, help="of the runtime (default: 1000)")
    add("--seed", type=int, default=random.randrange(10**6), help="(default: a random one)")
    add("--setup", choices=SHARES, action="append", help="only this; repeatable (default: all)")
    add("--per-store", type=positive, help="kills before a fresh store (default: 50; upgrade: 5)")
    add("--lanes", type=positive, default=2, help="stores at once (default: 2)")
    add("--acknowledge-early", action="store_true", help="reply before the commit, to be caught")
    if sys.platform != "linux":
        parser.error("it needs Linux, where one process can adopt all orphans")
    return parser.parse_args()


def warm_up(setups):
    """Do the imports once, for every fork."""
    for module in pkgutil.walk_packages(callboard.__path__, "callboard."):
        if not any(part in module.name for part in _NOT_NEEDED):
            importlib.import_module(module.name)
    importlib.import_module("callboard.client.opening")
    for name in setups:
        setup_named(name)
    gc.freeze()


def become_a_lane():
    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGINT, leave)
    processes.die_with_parent(signal.SIGTERM)
    for name in [
        name for name in os.environ if name.startswith(("GIT_", "CALLBOARD_", "TEMPORAL_"))
    ]:
        del os.environ[name]
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")


def leave(*_):
    processes.sweep()
    os._exit(1)


def share_out(options):
    """The set-up and the kills of each store."""
    names = options.setup or list(SHARES)
    turns = cycle([name for name in names for _ in range(SHARES[name])])
    for name, kills in Counter(islice(turns, options.kills)).items():
        most = options.per_store or setup_named(name).per_store
        yield from ((name, min(most, left)) for left in range(kills, 0, -most))


def try_store(options, folder, store):
    name, kills = store
    setup = setup_named(name)
    folder.mkdir()
    os.chdir(folder)
    siege = Siege(setup, f"{options.seed} {folder.name}", options.acknowledge_early)
    siege.run(kills)
    seen = Evidence(siege.ledger)
    return audit(seen, setup.checks), figures.count(seen, setup), figures.recoveries(siege.ledger)


def main():
    options, began = parse(), time.monotonic()
    print(f"Seed {options.seed}", flush=True)
    stores = list(share_out(options))
    warm_up([name for name, _ in stores])
    top = Path(tempfile.mkdtemp(prefix="campaign-"))
    folders = [top / str(number) for number in range(1, len(stores) + 1)]
    totals, failures = defaultdict(figures.Figures), 0
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(options.lanes, len(stores)), forking, become_a_lane) as lanes:
        results = lanes.map(partial(try_store, options), folders, stores)
        for folder, (name, _), (faults, *counted) in zip(folders, stores, results, strict=True):
            totals[name].add(*counted)
            failures += len(faults)
            verdict = f"{len(faults)} faults; kept in {folder}" if faults else "no fault"
            print(f"Store {folder.name} of {len(folders)}, {name}: {verdict}", flush=True)
            for fault in faults[:_FAULTS_SHOWN]:
                print(f"  {fault}", flush=True)
            if faults:
                (folder / "faults").write_text("\n".join(faults) + "\n")
            else:
                shutil.rmtree(folder)
    if not failures:
        top.rmdir()
    for name, total in totals.items():
        failures += len(gaps := total.gaps(setup_named(name)))
        print(f"\nSet-up {name}", *total.lines(), *gaps, sep="\n")
    print(f"{failures} faults in {time.monotonic() - began:.0f} s, with seed {options.seed}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
