"""Flips one bit of a journal at a time, and holds every answer to that of the sound journal.

python -m tests.kernel.flips 1000 1    # So many flips, and the seed.
"""

import random
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

import callboard
from callboard.client.opening import look_at
from callboard.copies import export
from callboard.kernel.disk import JournalFile
from callboard.kernel.journal import Transaction
from callboard.kernel.schema import checksum
from callboard.kernel.store import JOURNAL

PAGE = 4096
JOBS = 240
REPORTED = object()


async def make(folder):
    """A store as a crash leaves it: with a log, gaps, keys, receipts and live waits."""
    store = folder / "making"
    async with callboard.open_runtime(store) as rt:
        await (await (await rt.session("old")).map(abs, range(10))).results()
        await rt.prune(everything=True)
        await (await (await rt.session("test")).map(abs, range(JOBS), key="each")).results()
        await (await (await rt.session("test")).spawn(str.zfill, "", 9000)).result()
    async with callboard.open_runtime(store) as rt, callboard.connect(store) as attached:
        session = await attached.session("test")
        for name in "abc":
            await session.create_wait(callboard.signal(name), key=name, detach=True)
        left_out = shutil.ignore_patterns("*-shm", "endpoint.*")
        return Path(shutil.copytree(store, folder / "sound", ignore=left_out))


def questions(sound):
    """Every query that the journal has, as its name and arguments."""
    with closing(JournalFile(sound / JOURNAL, read_only=True)) as journal:
        last = journal.last_seq()
        ids = sorted(journal.touched_after(0))
        keyed = [row for row in journal.owners(ids) if row[2]]
        tokens = [token for [token] in journal._reader.execute("SELECT token FROM receipts")]
    assert tokens
    asked = [("last_seq",), ("live",), ("counter", "pruned_seq"), ("recent", 50), ("read", ids)]
    asked += [("owners", ids), ("touched_after", last // 2), ("events", 0, last, 1 << 30, 5000)]
    asked += [("events", after, last, 2000, 5000) for after in range(0, last, 100)]
    asked += [("receipt", token) for token in tokens]
    for kind in ("job", "wait", "run", "group"):
        asked += [("last_number", kind), ("select", kind), ("window", kind, 5, 20)]
        asked += [("settled", kind, 1e18, None), ("changed", kind, 9), ("statuses", kind, [1, 12])]
    asked += [("keyed", id.partition("-")[0], owner, [key]) for id, owner, key in keyed]
    asked += [("read", [id]) for id in ids[::7]] + [("read_ends", id, 1) for id in ids[::7]]
    return last, asked


def more_work(last):
    """A commit that adds, replaces and prunes, since writing to damage must not hide it."""
    transaction = Transaction(pruned=[f"job-{number}" for number in range(20, 200, 3)])
    for seq in range(last + 1, last + 60):
        id, body = f"job-{seq % 7 + 230}", f'{{"padding":"{"x" * 200}"}}'
        transaction.events += (seq, id, body, checksum(seq, id, body))
        transaction.streams += ("job", seq % 7 + 230, 1, "queued", "test", str(seq), seq, 1.0)
    transaction.receipts += ("token", "op", "null", 1.0, checksum("token", "op", "null"))
    return transaction


def ask(journal, name, *arguments):
    answer = getattr(journal, name)(*arguments)
    return list(answer) if isinstance(answer, Iterator) else answer


def attempt(call):
    with suppress(callboard.StoreError):
        return call()
    return REPORTED


async def as_a_user(store):
    async with look_at(store) as rt:
        jobs = await rt.jobs()
        results = [await (await rt.job(job.id)).result() for job in jobs[::20] + jobs[-1:]]
        return jobs, results, await (await rt.session("test")).waits()


def answers(store, last, asked):
    found = {
        "export": attempt(lambda: list(export(store))),
        "user": attempt(partial(trio.run, as_a_user, store)),
    }
    journal = attempt(partial(JournalFile, store / JOURNAL, read_only=False))
    if journal is REPORTED:
        return found | {"verify": REPORTED}
    with closing(journal):
        found["verify"] = attempt(journal.verify)
        for when in ("before", "after"):
            if when == "after":
                found["commit"] = attempt(partial(journal.commit, more_work(last)))
                if found["commit"] is REPORTED:
                    break
            for number, (name, *arguments) in enumerate(asked):
                found[when, name, number] = attempt(partial(ask, journal, name, *arguments))
    return found


def place(rng, data, is_log):
    """Bytes that are in use, and above all those that give the file and its pages their shape."""
    kind = "log" if is_log else rng.choice(["header", *["page head"] * 6, *["content"] * 9])
    if kind == "header":
        return kind, rng.randrange(120)
    if kind == "page head":
        return kind, rng.randrange(0, len(data), PAGE) + rng.randrange(24)
    while not any(data[(offset := rng.randrange(len(data))) :][:4]):
        pass
    return kind, offset


def experiment(folder, flips, seed):
    """Counts of each outcome, and the flips that gave a wrong answer or that `verify` missed."""
    rng, sound, store = random.Random(seed), trio.run(make, folder), folder / "flipped"
    last, asked = questions(sound)
    right = answers(Path(shutil.copytree(sound, store)), last, asked)
    assert REPORTED not in right.values()
    counts, faults = Counter(), []
    for _ in range(flips):
        shutil.rmtree(store)
        shutil.copytree(sound, store, ignore=shutil.ignore_patterns("*-shm"))
        is_log = rng.random() < 0.1
        file = store / (f"{JOURNAL}-wal" if is_log else JOURNAL)
        data = bytearray(file.read_bytes())
        kind, offset = place(rng, data, is_log)
        data[offset] ^= 1 << (bit := rng.randrange(8))
        file.write_bytes(data)
        found = answers(store, last, asked)
        changed = [name for name, answer in found.items() if answer != right[name]]
        if wrong := [name for name in changed if found[name] is not REPORTED]:
            faults.append((kind, offset, bit, "wrong", wrong[:3]))
        elif changed and "verify" not in changed:
            faults.append((kind, offset, bit, "missed by verify", changed[:3]))
        counts["wrong" if wrong else "reported" if changed else "harmless"] += 1
    return counts, faults


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        counts, faults = experiment(Path(temporary), *map(int, sys.argv[1:]))
    print(dict(counts), *faults, sep="\n")
    sys.exit(bool(faults))
