"""Each limit is where the docs put it. HEAVY_LIMITS=1 also tries those that take long to reach."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import edges
from tests.edges import EDGES

DOCS = Path(__file__).parents[1] / "docs"
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "MB": 1 << 20, "TiB": 1 << 40}
HEAVY = [name for name, edge in EDGES.items() if edge.heavy]


def figures(line):
    found = re.findall(rf"(\d[\d,]*)(?: ({'|'.join(UNITS)}))?", line)
    return {int(digits.replace(",", "")) * UNITS.get(unit, 1) for digits, unit in found}


def try_edges(names, *, gib, cpu_s):
    done = subprocess.run(
        [sys.executable, edges.__file__, str(gib << 30), str(cpu_s), *names],
        env=os.environ | {"MALLOC_ARENA_MAX": "2"},  # Each thread would reserve 64 MiB.
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for name, line in zip(names, done.stdout.splitlines(), strict=True):
        outcome = json.loads(line)
        assert 20 < len(outcome.get("refusal", "")) < 500, (name, outcome)
        assert outcome["saved"] == EDGES[name].fails_a_job, name


def test_the_docs_give_each_figure_that_is_tried():
    for name, edge in EDGES.items():
        lines = (DOCS / f"{edge.page}.md").read_text().splitlines()
        assert any(edge.figure in figures(line) for line in lines if edge.words in line), name


def test_the_index_links_to_every_page_of_figures():
    index = (DOCS / "limits.md").read_text()
    for page in DOCS.glob("*.md"):
        if "\n## Limits\n\n|" in page.read_text():
            assert f"({page.name}#limits)" in index


def test_a_call_works_at_a_limit_and_is_refused_whole_just_past_it():
    try_edges([name for name in EDGES if name not in HEAVY], gib=1, cpu_s=60)


@pytest.mark.skipif(not os.environ.get("HEAVY_LIMITS"), reason="set HEAVY_LIMITS=1")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", HEAVY)
def test_so_it_is_with_the_largest_limits(name):
    try_edges([name], gib=4, cpu_s=300)
