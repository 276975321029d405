import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.queues import servers
from tests.support import eventually
from tests.ui.looking import output, visit

temporal, queue, start_worker = servers.temporal, servers.queue, servers.start_worker

EXAMPLE = Path(__file__).parents[2] / "examples" / "sharded_tests.py"
SHARD = """\
import os, time
def test_it(capsys):
    with capsys.disabled():
        print("under way", flush=True)
    while not os.path.exists("go"):
        time.sleep(0.05)
"""


def test_the_sharded_tests_show_live_on_two_workers(
    temporal, queue, start_worker, launch, page, rt, store, monkeypatch
):
    Path("suite").mkdir()
    for name in "ab":
        Path(f"suite/test_{name}.py").write_text(SHARD)
    monkeypatch.setenv("CALLBOARD_STORE", str(store))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    example = launch([sys.executable, EXAMPLE, "suite", queue])
    names = [start_worker(queue, "-j", "1").name for _ in range(2)]
    eventually(rt.jobs)
    visit(page, rt, "group-1")
    rows = [
        page.locator(".focused a.row", has_text=f"on {name} of queue {queue}").first
        for name in names
    ]
    for row in rows:
        expect(row).to_contain_text("running")

    rows[1].click()
    expect(page.locator(".focused [data-key=Queue] dd")).to_have_text(queue)
    expect(page.locator(".focused [data-key=Worker] dd")).to_have_text(names[1])
    expect(output(page)).to_contain_text("under way")
    Path("go").touch()
    expect(output(page)).to_contain_text("1 passed")
    assert example.stdout.read().endswith("2 of 2 shards passed\n")
    assert example.wait() == 0
