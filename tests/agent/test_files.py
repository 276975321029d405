import os
import re
from pathlib import Path

import pytest

import callboard


@pytest.fixture
async def me():
    async with callboard.open_runtime(None) as runtime:
        yield await runtime.session("me")


@pytest.fixture
def use(me):
    async def use(tool, path, **arguments):
        return await me.call(f"file_{tool}", {"path": path, **arguments})

    return use


async def test_a_file_is_written_edited_read_and_listed(use):
    await use("write", "src/a.sh", content="one\ntwo\n")
    Path("src/a.sh").chmod(0o755)
    await use("edit", "src/a.sh", old="two", new="2")
    assert (await use("read", "src/a.sh")).text == "one\n2"
    assert Path("src/a.sh").stat().st_mode & 0o777 == 0o755
    assert (await use("read", "src")).text == "a.sh"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("\ufeffa\r\nb\r\n", "a\nb", "x\ny\nz", "\ufeffx\r\ny\r\nz\r\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\nb\r\n", "a\r\nb", "c", "c\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\nc\r\n", "b", "b\nb", "a\r\nb\nb\nc\r\n"),
        ("a", "a", "a\nb", "a\nb"),
    ],
)
async def test_an_edit_keeps_line_endings_and_the_byte_order_mark(use, before, old, new, after):
    Path("f").write_bytes(before.encode())
    assert not re.search("[\r\ufeff]", (await use("read", "f")).text)
    await use("edit", "f", old=old, new=new)
    assert Path("f").read_bytes() == after.encode()


async def test_an_edit_needs_exactly_one_match(use):
    Path("f").write_text("aaa")
    assert "more than once" in (await use("edit", "f", old="aa", new="")).text
    assert "copy it exactly" in (await use("edit", "f", old="b", new="")).text
    assert Path("f").read_text() == "aaa"


async def test_cursors_reach_all_of_a_file_and_add_no_line_breaks(use):
    whole = "short\n" * 3000 + "😀" * 9000 + "\n\n" + "x" * 5000 + "\nend"
    Path("f").write_text(whole)
    read, cursor = "", 0
    while cursor is not None:
        text = (await use("read", "f", cursor=cursor)).text
        assert len(text.encode()) < 8000
        rest = re.search(r"(\n\[that line goes on] )?\[more: .*cursor=(\d+)]$", text)
        read, cursor = (read + text[: rest.start()], int(rest[2])) if rest else (read + text, None)
    assert read == whole
    assert "past the end" in (await use("read", "f", cursor=10**6)).text


async def test_what_is_not_a_small_text_file_is_refused_with_the_cause(use):
    Path("binary").write_bytes(b"\x89PNG\0")
    Path("huge").touch()
    os.truncate("huge", 1 << 30)
    os.mkfifo("pipe")
    for name, cause in {
        "binary": "UTF-8",
        "huge": "8 MiB",
        "pipe": "regular",
        "no": "No such",
    }.items():
        assert cause in (await use("read", name)).text
        assert cause in (await use("edit", name, old="a", new="b")).text
    Path("binary").chmod(0o444)
    assert "read-only" in (await use("write", "binary", content="")).text
    assert "Git" in (await use("write", ".git/hooks/pre-commit", content="")).text


@pytest.mark.parametrize("path", ["../out/f", "file", "folder/f", "dangling", "loop/../folder/f"])
async def test_nothing_outside_the_working_directory_is_touched(me, path):
    for folder in ("out", "home"):
        Path(folder).mkdir()
    Path("out/f").write_text("private")
    links = {"file": "../out/f", "folder": "../out", "dangling": "../out/new", "loop": "loop"}
    for name, target in links.items():
        Path("home", name).symlink_to(target)
    for tool, rest in {
        "read": {},
        "write": {"content": ""},
        "edit": {"old": "p", "new": ""},
    }.items():
        reply = await me.call(f"file_{tool}", {"path": path, **rest}, cwd="home")
        assert "outside" in reply.text
    assert {each.name: each.read_text() for each in Path("out").iterdir()} == {"f": "private"}


@pytest.mark.parametrize("store", ["store", "."])
async def test_the_store_is_refused_and_the_files_beside_it_are_not(store):
    Path("notes").write_text("mine")
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        Path("link").symlink_to(f"{store}/endpoint.json")
        names = ("endpoint.json", ".endpoint.json.draft", "journal.db-wal", "job-env/x", "keeper")
        for path in ("link", *(f"{store}/{name}" for name in names)):
            assert "Callboard's store" in (await session.call("file_read", {"path": path})).text
            written = await session.call("file_write", {"path": path, "content": ""})
            assert "Callboard's store" in written.text
        assert (await session.call("file_read", {"path": "notes"})).text == "mine"
