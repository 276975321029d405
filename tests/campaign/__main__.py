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
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import callboard
from tests.campaign import figures, processes
from tests.campaign.audit import audit
from tests.campaign.evidence import Evidence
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
    add("--per-store", type=positive, default=50, help="kills before a fresh store (default: 50)")
    add("--lanes", type=positive, default=2, help="stores at once (default: 2)")
    add("--acknowledge-early", action="store_true", help="reply before the commit, to be caught")
    if sys.platform != "linux":
        parser.error("it needs Linux, where one process can adopt all orphans")
    return parser.parse_args()


def warm_up():
    """Do the imports once, for every fork."""
    for module in pkgutil.walk_packages(callboard.__path__, "callboard."):
        if not any(part in module.name for part in _NOT_NEEDED):
            importlib.import_module(module.name)
    importlib.import_module("callboard.client.opening")
    gc.freeze()


def become_a_lane():
    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGINT, leave)
    processes.die_with_parent(signal.SIGTERM)
    for name in [name for name in os.environ if name.startswith(("GIT_", "CALLBOARD_"))]:
        del os.environ[name]
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")


def leave(*_):
    processes.sweep()
    os._exit(1)


def try_store(options, folder, kills):
    folder.mkdir()
    os.chdir(folder)
    siege = Siege(f"{options.seed} {folder.name}", options.acknowledge_early)
    siege.run(kills)
    seen = Evidence(siege.ledger)
    return audit(seen), figures.count(seen), figures.recoveries(siege.ledger)


def main():
    options, began = parse(), time.monotonic()
    print(f"Seed {options.seed}", flush=True)
    warm_up()
    top = Path(tempfile.mkdtemp(prefix="campaign-"))
    shares = [min(options.per_store, left) for left in range(options.kills, 0, -options.per_store)]
    folders = [top / str(number) for number in range(1, len(shares) + 1)]
    total, failures = figures.Figures(), 0
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(options.lanes, len(shares)), forking, become_a_lane) as lanes:
        results = lanes.map(partial(try_store, options), folders, shares)
        for folder, (faults, tables, times) in zip(folders, results, strict=True):
            total.add(tables, times)
            failures += len(faults)
            verdict = f"{len(faults)} faults; kept in {folder}" if faults else "no fault"
            print(f"Store {folder.name} of {len(folders)}: {verdict}", flush=True)
            for fault in faults[:_FAULTS_SHOWN]:
                print(f"  {fault}", flush=True)
            if faults:
                (folder / "faults").write_text("\n".join(faults) + "\n")
            else:
                shutil.rmtree(folder)
    if not failures:
        top.rmdir()
    failures += len(gaps := total.gaps())
    print(*total.lines(), *gaps, sep="\n")
    print(f"{failures} faults in {time.monotonic() - began:.0f} s, with seed {options.seed}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
