"""Any module can be the first that a program imports. A cycle shows only from some of its ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import callboard

PROGRAM = Path(__file__).with_name("first_imports.py")
LIBRARIES = ["cattrs.preconf.orjson", "cyclopts", "pydantic.main", "trio", "trio_websocket"]


def failures(package, *libraries):
    command = [sys.executable, "-P", PROGRAM, package, *libraries]
    path = {"PYTHONPATH": str(package.parent)}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | path)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_each_module_can_be_imported_first():
    assert failures(Path(callboard.__file__).parent, *LIBRARIES) == []


@pytest.mark.parametrize("line", ["from ring import b; b", "importlib.import_module('ring.b')"])
def test_a_cycle_that_fails_from_one_end_is_found(tmp_path, line):
    (package := tmp_path / "ring").mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text(f"import importlib\nA = 1\n{line}.B")
    (package / "b.py").write_text("from ring.a import A\nB = 2")
    assert failures(package) == ["ring.b"]
