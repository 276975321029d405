import os
import signal
import sys
from pathlib import Path

import pytest

from tests import warm
from tests.support import lines_of

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name, *arguments):
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    return warm.run(command)


def test_map_reduce_counts_the_words_of_every_file():
    Path("texts/deep").mkdir(parents=True)
    Path("texts/a.txt").write_text("To be, or not to be")
    Path("texts/deep/b.md").write_text("be café", encoding="utf-8")
    done = example("map_reduce", "texts")
    assert done.stdout.splitlines()[:3] == ["8 words in 2 files", "      3  be", "      2  to"]


def test_sharded_tests_shows_the_shard_that_failed():
    Path("suite").mkdir()
    Path("suite/test_good.py").write_text("def test_good(): pass")
    Path("suite/test_bad.py").write_text("def test_bad(): assert 1 + 1 == 3")
    done = example("sharded_tests", "suite")
    assert done.returncode == 1, done.stderr
    assert "succeeded  suite/test_good.py" in done.stdout
    assert "FAILED suite/test_bad.py::test_bad" in done.stdout
    assert done.stdout.endswith("1 of 2 shards passed\n")


@pytest.mark.slow
def test_compress_logs_takes_any_name():
    Path("logs").mkdir()
    names = ["a b.log", "$(touch ran)'\n.log"]
    for name in names:
        Path("logs", name).write_text("line\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = warm.run(["sh", EXAMPLES / "compress_logs.sh", "logs"], env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir("logs")) == sorted(f"{name}.gz" for name in names)
    assert "logs/a b.log\t1 lines\n" in done.stdout


def test_mirror_race_takes_the_first_success_and_cancels_the_rest():
    done = example("mirror_race")
    got, *mirrors = done.stdout.splitlines()
    assert got == "Got release.tar.gz from near.example"
    assert [line.split()[1] for line in mirrors] == ["failed", "succeeded", "cancelled"]


def test_crash_and_resume_runs_each_step_once():
    steps = [f"step {n}" for n in range(1, 11)]
    assert example("crash_and_resume").returncode == -signal.SIGKILL
    done = example("crash_and_resume")
    assert done.stdout.splitlines()[:10] == steps, done.stderr
    assert sorted(lines_of("ledger.txt")) == sorted(steps)
