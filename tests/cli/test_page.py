"""`callboard search` and `callboard ui`."""

import os
import stat
import subprocess
from html import unescape
from pathlib import Path

import pytest

import callboard.sync
from tests.support import CALLBOARD, cli, cli_json, daemon_of, lines_of


def test_search_finds_labels_commands_and_output_and_starts_no_daemon():
    with callboard.sync.open_runtime(".callboard") as runtime:
        one, two = runtime.session("one"), runtime.session("two")
        one.wait(
            one.run("true", label="a.needle \x1b[2J"),
            one.run("true A.NEEDLE", label="quiet"),
            one.run("echo aXneedle"),
            two.run(r"seq 200000; printf 'x a.\033[31mnee%s y\n' dle"),
        )
    hits = cli_json("search", "a.needle")
    assert [(hit["id"], hit["where"]) for hit in hits] == [
        ("job-4", "output"), ("job-2", "command"), ("job-1", "label"),
    ]  # fmt: skip
    assert hits[0]["text"] == "x a.needle y"

    done = cli("search", "a.needle", "--session", "one")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ID", "job-2", "job-1"]
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)
    done = cli("search", "a.needle", "-n", 1)
    assert len(done.stdout.splitlines()) == 2 and "--last shows more" in done.stderr
    done = cli("search", "haystack")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "Nothing found.\n")
    assert not daemon_of()


def test_search_refuses_empty_text():
    done = cli("search", "")
    assert done.returncode == 2 and "TEXT: it should not be empty" in done.stderr


def test_ui_gives_the_browser_a_private_file_and_the_daemon_waits_for_the_click():
    browser = Path("browser").resolve()
    browser.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > opened\n')
    browser.chmod(0o700)
    done = cli("ui", "--session", "a/b", env=os.environ | {"BROWSER": str(browser)})
    url, page = done.stdout.strip(), Path(".callboard/endpoint.html").resolve()
    assert done.returncode == 0 and "#token=" in url and url.endswith("&view=session%3Aa%2Fb")
    assert lines_of("opened") == [page.as_uri()]
    assert url in unescape(page.read_text()) and stat.S_IMODE(page.stat().st_mode) == 0o600
    assert daemon_of()


def test_a_daemon_outlasts_its_idle_time_for_the_link(launch):
    daemon = launch([CALLBOARD, "serve", "--idle", 3])
    daemon.stdout.readline()
    url = cli_json("ui")["url"]
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.wait(3.5)
    assert cli("ui", "--no-browser", env=os.environ | {"BROWSER": "false"}).stdout.strip() == url
    assert not Path(".callboard/endpoint.html").exists()
