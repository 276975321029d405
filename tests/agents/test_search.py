import os
import re
import subprocess
from pathlib import Path

import pytest

import callboard


def make(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


@pytest.fixture
async def search():
    async with callboard.open_runtime(None) as runtime:
        me = await runtime.session("me")

        async def search(cwd=".", **arguments):
            policy = callboard.Policy("read-only")
            return (await me.call("file_search", arguments, policy=policy, cwd=cwd)).text

        yield search


async def test_files_are_found_by_name_and_lines_by_content(search):
    make({"a.py": "\ufeffx = 1\r\ny = 2\r\n", "src/b.py": "y = 3", "src/c/d.ts": "y", "e": "y\0"})
    for glob, found in {
        "*.py": "a.py src/b.py",
        "src/*": "src/b.py",
        "src/": "src/b.py src/c/d.ts",
        "**/*.{py,ts}": "a.py src/b.py src/c/d.ts",
    }.items():
        assert (await search(glob=glob)).split() == found.split()
    assert await search(grep=r"^y.*\d$") == "a.py:2:y = 2\nsrc/b.py:1:y = 3"
    assert await search(grep="y", path="src", glob="c/*") == "src/c/d.ts:1:y"
    assert await search(grep="^x", path="a.py") == "a.py:1:x = 1"
    assert await search(grep="z") == "Nothing matches."
    assert "not a regular expression" in await search(grep="(")
    assert "No such" in await search(path="missing")


async def test_what_git_ignores_is_skipped_unless_it_is_named(search):
    make({f"r/{name}": "hit" for name in ("kept", "gone", "new", "s/a", "s/a.log", "out/x")})
    make({"r/.gitignore": "*.log\nout/\n", "r/in/.gitignore": "no\n", "r/in/no": "hit"})
    make({"r/in/yes": "hit"})
    git("init", "r")
    git("init", "r/in")
    git("-C", "r", "add", "kept", "gone")
    Path("r/gone").unlink()
    found = ["in/yes", "kept", "new", "s/a"]
    assert (await search("r", grep="hit")).split() == [f"{name}:1:hit" for name in found]
    assert (await search(grep="hit")).split() == [f"r/{name}:1:hit" for name in found]
    assert await search("r/s") == "a"
    assert await search("r", path="out") == "out/x"


async def test_a_search_stays_inside_and_out_of_the_store(search):
    make({"out/f": "private", "home/was/f": "", "home/notes": "private notes"})
    git("init", "home")
    git("-C", "home", "add", "was")
    Path("home/was").rename("elsewhere")
    Path("home/was").symlink_to("../out")
    Path("home/file").symlink_to("../out/f")
    os.mkfifo("home/pipe")
    async with callboard.open_runtime("home") as runtime:
        await runtime.session("private")
        assert await search("home") == ".gitignore\nnotes"
        assert "outside" in await search("home", grep="private", path="was")


async def test_a_secret_is_neither_shown_nor_matched(search, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", token := "tok-0123456789abcdefghij")
    make({"f": f"A={token}\n{'x' * 9000}{token}{'y' * 140}needle{'z' * 9000}"})
    text = await search(grep="A=|needle")
    assert len(text) < 400
    assert "needle" in text
    assert "ghij" not in text
    assert await search(grep="tok-0") == "Nothing matches."


async def test_cursors_reach_every_match_and_what_was_skipped_is_named(search):
    make({"a": "é match\n" * 1500, "huge": ""})
    os.truncate("huge", 1 << 30)
    pages = [await search(grep="match")]
    while cursor := re.search(r"cursor=(\d+)]$", pages[-1]):
        pages.append(await search(grep="match", cursor=int(cursor[1])))
    assert re.findall(r"a:(\d+):", "".join(pages)) == [str(n + 1) for n in range(1500)]
    assert max(len(page.encode()) for page in pages) < 8000
    assert "over 8 MiB: 'huge'" in pages[-1]


async def test_nothing_matches_is_said_only_when_it_is_true(search):
    make({"app/[id]/page.tsx": "needle", "app/i/page.tsx": "", "notes.md": "needle"})
    Path("wide.txt").write_text("hay\r\nneedle\r\n", encoding="utf-16")
    assert "app/[id]/page.tsx" in await search(glob="app/[id]/*.tsx")
    assert await search(glob=f"{Path.cwd()}/*.md") == "notes.md"
    assert await search(glob="!*.{tsx,txt}") == "notes.md"
    assert await search(grep="needle$", glob="*.txt") == "wide.txt:2:needle"
    for glob in ("/elsewhere/*.md", "../*.md"):
        assert "Give the folder as path" in await search(glob=glob)
    assert "past the end" in await search(grep="needle", cursor=50)


async def test_a_range_past_a_folders_end_does_not_call_it_empty(session):
    make({"app/a": ""})
    reply = await session.call("file_read", {"path": "app", "start_line": 9})
    assert "The folder has 1 name" in reply.text
