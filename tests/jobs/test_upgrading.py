"""A run that was broken off under format 1 is resumed with nothing run twice.

`fixtures/broken-off.tar.xz` is the store that `BODY` left, run as `script.py` under that format.
"""

from pathlib import Path

import pytest

from tests.fixtures.unpacking import untar
from tests.support import lines_of, run_script

PRELUDE = """
def work(*args):
    print(args, file=open("ledger", "a"))
    return len(args)
"""
BODY = """
row = [0]
first = await session.spawn(work, {"y": 2, "x": 1}, [row, row], key="one")
items = [{"b": 1, "a": 2}, 7, {"a": 2, "b": 1}, work]
rest = await session.map(work, items, key="many", after=first)
print(await first.result(), await rest.results())
raise ValueError
"""


@pytest.mark.parametrize(("name", "calls"), [("script.py", 0), ("other.py", 5)])
def test_keys_of_format_1_are_found_by_the_script_that_made_them(name, calls, monkeypatch):
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")
    untar(".", Path(__file__).parents[1] / "fixtures/broken-off.tar.xz")
    for _ in range(2):
        assert run_script(BODY, prelude=PRELUDE, name=name).stdout == "2 [1, 1, 1, 1]\n"
        assert len(lines_of("ledger")) == calls
