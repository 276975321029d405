"""A daemon outlives the environment that it was started from."""

import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import trio

import callboard
from tests.support import cli


def test_a_daemon_whose_environment_is_gone_is_a_fault_and_makes_way(launch, tmp_path):
    venv.create(home := tmp_path / "venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": home}))
    shutil.copytree(Path(callboard.__file__).parent, site / "callboard")
    (site / "libraries.pth").write_text(str(Path(trio.__file__).parents[1]))
    daemon = launch([home / "bin/python", "-m", "callboard", "serve"], stderr=subprocess.PIPE)
    daemon.stdout.readline()
    shutil.rmtree(home)

    doctor = cli("doctor")
    assert doctor.returncode == 1 and "has been deleted or replaced" in doctor.stdout
    assert cli("ps").stdout == "No jobs.\n"
    assert daemon.poll() is None
    done = cli("run", "echo ran >> log")
    assert (done.returncode, Path("log").read_text()) == (0, "ran\n"), done.stderr
    assert daemon.wait(30) == 2 and "has made way" in daemon.stderr.read()
