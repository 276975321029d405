"""A small tmpfs, in a mount namespace of the test's own, is really full or really read-only."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fixtures.unpacking import unpack
from tests.support import GATE, script

PRELUDE = """
import runpy, subprocess, sys
from contextlib import redirect_stderr, redirect_stdout
def fill():
    subprocess.run("cat /dev/zero > disk/fill", shell=True, stderr=subprocess.DEVNULL)
def command(*words):
    with open("said", "w") as said, redirect_stdout(said), redirect_stderr(said):
        sys.argv = ["callboard", *words, "--store=disk/store"]
        try:
            runpy.run_module("callboard")
        except SystemExit as ended:
            code = ended.code
    return code, open("said").read()
"""


def on_small_disk(*programs, between="true"):
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mkdir -p disk; mount -t tmpfs -o size=6m none disk"
    if sys.platform != "linux" or subprocess.run([*isolated, mount]).returncode:
        pytest.skip("needs a mount namespace")
    steps = f"; {between}; ".join(f"{shlex.join(argv)} || test $? = 137" for argv in programs)
    try:
        done = subprocess.run(
            [*isolated, f"{mount}; {steps}"], capture_output=True, text=True, timeout=90
        )
    finally:
        Path("go").touch()
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def opened(body):
    return script(body, prelude=PRELUDE, store="disk/store")


def plain(body):
    Path("plain.py").write_text(PRELUDE + body)
    return [sys.executable, "plain.py"]


def test_a_full_disk_can_be_looked_at_and_pruned():
    on_small_disk(
        plain("""
assert command("run", "head -c 1000000 /dev/zero")[0] == 0
fill()
assert "job-1  succeeded" in command("ps")[1]
code, said = command("run", "touch ran")
assert code == 2 and "The disk is full" in said, said
code, said = command("prune", "--older-than=1h")
assert code == 2 and "Free some space elsewhere" in said, said
assert "Removed 1 job" in command("prune")[1]
assert command("run", "test ! -e ran")[0] == 0
print("done")
""")
    )


def test_a_job_whose_own_output_filled_the_disk_is_pruned():
    on_small_disk(
        opened("""
        await session.run("echo $$ > pid; until [ -e fill ]; do sleep 0.05; done; yes")
        while not os.path.exists("pid"):
            await trio.sleep(0.01)
        crash()
        """),
        plain("""
import os, psutil, shutil, sys, time
open("fill", "w").close()
while shutil.disk_usage("disk").free:
    time.sleep(0.01)
assert "job-1  running" in command("ps")[1]
argv = [sys.executable, "-m", "callboard", "prune", "--all", "--store=disk/store"]
prune = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
pid, said = int(open("pid").read()), prune.stdout.readline()
psutil.Process(pid).parent().kill()  # The keeper, which would wait long for the disk.
os.killpg(pid, 9)
assert f"job-1 (pid {pid})" in said, said
assert "Removed 1 job" in (said := prune.stdout.read()), said
assert shutil.disk_usage("disk").free > 4 << 20
print("done")
"""),
    )


def test_a_read_only_disk_shows_all_that_was_saved_before_a_crash_and_refuses_work():
    on_small_disk(
        opened("await (await session.spawn(abs, -1)).result(); crash()"),
        plain("""
assert "job-1  succeeded" in command("ps")[1]
code, said = command("run", "true")
assert code == 2 and "Read-only file system" in said, said
print("done")
"""),
        between="rm disk/store/journal.db-shm; mount -o remount,bind,ro disk",
    )


def test_work_in_flight_is_refused_by_cause_on_a_full_disk_and_goes_on_after():
    on_small_disk(
        opened(f"""
        from callboard.models import ScriptedModel
        job = await session.run("{GATE}; exit 7")
        wait = await session.create_wait(job)
        await rt.create_task("Port", "Go.")
        await (task := await session.task("Port")).advance()
        calls = (
            lambda: session.spawn(abs, -1),
            lambda: task.save("Ported."),
            lambda: session.ask(callboard.Agent(ScriptedModel(["Yes."])), "Well?"),
        )
        fill()
        for call in calls:
            try:
                await call()
            except callboard.CallboardError as error:
                assert "The disk is full: free" in str(error), error
            else:
                raise AssertionError("acknowledged")
        open("go", "w").close()
        os.unlink("disk/fill")
        assert (await session.wait(wait)).failed and (await job.info()).exit_code == 7
        function, saved, answer = [await call() for call in calls]
        assert (function.id, saved.task.version, answer) == ("job-2", 2, "Yes.")
        print("done")
        """)
    )


def test_a_migration_that_would_fill_the_disk_is_refused(tmp_path):
    old = unpack(Path(__file__).parents[1] / "fixtures/format-1", tmp_path)
    on_small_disk(
        plain(f"""
import os, shutil
shutil.copytree({str(old)!r}, "disk/store")
journal = open("disk/store/journal.db", "rb").read()
fill()
os.truncate("disk/fill", os.path.getsize("disk/fill") - max(2 * len(journal), 320 << 10))
code, said = command("prune", "--all")
assert code == 2 and "MB of free space" in said, said
assert open("disk/store/journal.db", "rb").read() == journal
os.remove("disk/fill")
assert command("prune", "--all")[0] == 0
print("done")
""")
    )
