"""Any module can be the first that a program imports. A cycle shows only from some of its ends."""

import subprocess
import sys
from pathlib import Path

import pytest

import callboard

PACKAGE = Path(callboard.__file__).parent
MODULES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if path.stem != "__main__"
)
SHARES = 4
# Each fork starts with the libraries loaded, which is most of the cost, and nothing of ours.
PROGRAM = """
import gc, importlib, os, sys
gc.disable()
import cattrs.preconf.orjson, cyclopts, trio, trio_websocket
from pydantic import BaseModel, Field, TypeAdapter
for name in sys.argv[1:]:
    if not (pid := os.fork()):
        importlib.import_module(name)
        os._exit(0)
    if os.waitpid(pid, 0)[1]:
        print(name, flush=True)
"""


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("share", range(SHARES))
def test_each_module_can_be_imported_first(share):
    command = [sys.executable, "-c", PROGRAM, *MODULES[share::SHARES]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, []), done.stderr
