"""Write-back on a real store. Git and a plan take turns in one repository, with like files."""

import os
import random
import statistics
import subprocess
import time
from pathlib import Path

import trio
from pydantic import BaseModel

import callboard
from benchmarks.contestants.tasks import AGEING_S, FILE_BYTES, GIT
from callboard.writeback import Kind, Records

TURNS = 15


class Note(BaseModel):
    id: str
    text: str


def git(*arguments: str) -> None:
    subprocess.run(["git", "-C", "tree", *arguments], check=True)


def plan(files: int, written: int) -> dict[str, float]:
    os.environ.update(GIT)
    chance, tree = random.Random(0), Path("tree")
    notes = Records("notes", [Kind(Note, "notes/{id}.md", lambda note: note.text)], root=tree)

    def text() -> str:
        return chance.randbytes(FILE_BYTES // 2).hex() + "\n"

    for n in range(files):
        (folder := tree / f"folder_{n // 50}").mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.md").write_text(text())
    (tree / "writeback.yml").write_text("mode: safe-auto\n")
    time.sleep(AGEING_S)
    git("init", "-q", "-b", "main")
    git("config", "gc.auto", "0")
    git("add", "-A")
    git("commit", "-qm", "start")
    os.sync()

    def take_back() -> None:
        """So that each turn finds as many files."""
        git("reset", "-q", "--hard", "HEAD~")
        os.sync()

    def by_hand(changes: list[Note], *settings: str) -> float:
        started = time.perf_counter()
        (tree / "notes").mkdir()
        for note in changes:
            (tree / f"notes/{note.id}.md").write_text(note.text)
        git(*settings, "add", "--", *(f"notes/{note.id}.md" for note in changes))
        git(*settings, "commit", "-qm", "notes")
        return time.perf_counter() - started

    def fresh() -> list[Note]:
        return [Note(id=f"n{n}", text=text()) for n in range(written)]

    async def main() -> dict[str, float]:
        samples: dict[str, list[float]] = {"plan_s": [], "git_s": [], "durable_git_s": []}
        async with callboard.open_runtime("store") as runtime:
            session = await runtime.session("bench")
            base = (await session.standing(notes)).revision
            for _ in range(TURNS):
                changes, started = fresh(), time.perf_counter()
                receipt = await session.apply(notes, changes, base=base)
                samples["plan_s"].append(time.perf_counter() - started)
                assert len(receipt.changed) == written, receipt
                take_back()
                samples["git_s"].append(by_hand(fresh()))
                take_back()
                samples["durable_git_s"].append(by_hand(fresh(), "-c", "core.fsync=all"))
                take_back()
        return {name: statistics.median(each) for name, each in samples.items()}

    return trio.run(main)


def status(few: int, many: int) -> dict[str, float]:
    os.environ.update(GIT)
    for count in (few, many):
        (reviews := Path(f"tree/{count}/subjects/math/reviews")).mkdir(parents=True)
        Path(f"tree/{count}/gitlearnos.yml").write_text("mode: safe-auto\n")
        for n in range(count):
            due = f"Next review: 2020-01-{n % 28 + 1:02}"
            (reviews / f"r{n}.md").write_text(f"# Review {n}\n\n{due}\n\n{'Some notes. ' * 80}\n")
        for step in (("init", "-q", "-b", "main"), ("add", "-A"), ("commit", "-qm", "start")):
            git("-C", str(count), "-c", "gc.auto=0", *step)

    async def main() -> dict[str, float]:
        figures: dict[str, float] = {}
        async with callboard.open_runtime("store") as runtime:
            session, home = await runtime.session("bench"), Path.cwd()
            for name, count in (("few", few), ("many", many)):
                os.chdir(home / f"tree/{count}")
                samples = []
                for _ in range(5):
                    started = time.perf_counter()
                    reply = await session.call("learning_status", tools=["learning"])
                    samples.append(time.perf_counter() - started)
                assert f"{count:,}" in reply.text or str(count) in reply.text, reply.text
                figures[f"{name}_s"] = statistics.median(samples)
                figures[f"{name}_bytes"] = len(reply.text.encode())
        return figures

    return trio.run(main)
