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
    assert (await use("read", "src/a.sh")).text == "1\tone\n2\t2"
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
        text = re.sub(r"(?m)^\d+\t", "", text)
        rest = re.search(r"(\n\[that line goes on] )?\[more: .*cursor=(\d+)]$", text)
        read, cursor = (read + text[: rest.start()], int(rest[2])) if rest else (read + text, None)
    assert read == whole
    assert "past the end" in (await use("read", "f", cursor=10**6)).text


async def test_a_range_has_the_numbers_of_the_file(use, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "first-half-0123456789\nsecond-half-0123456789")
    Path("f").write_text(f"{'x' * 5000}\n{secret}\nfour\nfive\nsix\n")
    assert (await use("read", "f", start_line=4, end_line=5)).text == "4\tfour\n5\tfive"
    assert (await use("read", "f", start_line=6, end_line=99)).text == "6\tsix"
    assert "has 6 lines" in (await use("read", "f", start_line=7)).text
    assert "before start_line" in (await use("read", "f", start_line=3, end_line=2)).text
    assert "only part" in (await use("write", "f", content="four")).text


async def test_line_numbers_are_not_written_back(use):
    Path("f").write_text("one\ntwo\n")
    copied = (await use("read", "f")).text + "\n3\tthree"
    assert "line numbers" in (await use("write", "f", content=copied)).text
    assert Path("f").read_text() == "one\ntwo\n"
    assert not (await use("write", "f", content="1\tuno\n2\tdos")).is_error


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
        assert (await session.call("file_read", {"path": "notes"})).text == "1\tmine"


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        ("\ufeffa\r\nb\r\n", "a\nx\nb", "\ufeffa\r\nx\r\nb\r\n"),
        ("\ufeffa\r\n", "\ufeffb\r\n", "\ufeffb\r\n"),
        ("a\r\nb", "x\ny", "x\r\ny"),
        ("a\r\nb", "x\ny\n", "x\r\ny\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nx\nc\n", "a\r\nb\nx\nc\r\n"),
        ("a\rb\r", "a\nx", "a\rx\r"),
        ("a\n", "", ""),
        ("", "a\r\nb", "a\r\nb"),
    ],
)
async def test_a_write_keeps_the_form_of_the_file(use, before, content, after):
    Path("f").write_bytes(before.encode())
    await use("write", "f", content=content)
    assert Path("f").read_bytes() == after.encode()


@pytest.mark.parametrize("text", ["a", "a\n\n", "\ufeffa\r\n\r\nb\n", "a\rb\r", "1%\r2%\n"])
async def test_writing_back_what_was_read_changes_nothing(use, text):
    Path("f").write_bytes(text.encode())
    assert not (await use("write", "f", content=(await use("read", "f")).data["text"])).is_error
    assert Path("f").read_bytes() == text.encode()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
async def test_a_write_does_not_change_the_encoding(use, encoding):
    Path("f").write_bytes(data := ("é" if encoding == "latin-1" else "e").encode(encoding))
    assert "not UTF-8" in (await use("write", "f", content="a")).text
    assert Path("f").read_bytes() == data


async def test_links_and_the_mode_stay(use):
    Path("f").write_text("a")
    Path("f").chmod(0o640)
    Path("soft").symlink_to("f")
    await use("write", "soft", content="b")
    assert (Path("soft").is_symlink(), Path("f").stat().st_mode & 0o777) == (True, 0o640)
    os.link("f", "hard")
    assert "2 hard links" in (await use("write", "f", content="c")).text
    assert "2 hard links" in (await use("edit", "f", old="b", new="c")).text
    assert (Path("f").samefile("hard"), Path("f").read_text()) == (True, "b")


async def test_a_write_never_erases_what_was_added_since_the_read(use):
    Path("f").write_text("one\n")
    await use("read", "f")
    await use("edit", "f", old="one", new="1")
    assert not (await use("write", "f", content="uno")).is_error
    Path("f").write_text("uno\nmine\n")
    assert "has changed since" in (await use("write", "./f", content="ein")).text
    await use("edit", "f", old="uno", new="un")  # It has still not seen the new line.
    assert "has changed since" in (await use("write", "f", content="ein")).text
    assert (await use("read", "f")).text == "1\tun\n2\tmine"
    await use("write", "f", content="ein\nmine")
    assert Path("f").read_text() == "ein\nmine\n"


async def test_a_long_file_is_written_only_when_each_page_of_it_has_been_seen(use):
    Path("f").write_text("line\n" * 1000)
    cursor = int(re.search(r"cursor=(\d+)", (await use("read", "f")).text)[1])
    assert f"cursor={cursor}" in (await use("write", "f", content="a")).text
    Path("f").write_text("mine\n" + "line\n" * 999)
    await use("read", "f", cursor=cursor)
    assert "cursor=0" in (await use("write", "f", content="a")).text
    await use("read", "f")
    await use("read", "f", cursor=cursor)
    assert not (await use("write", "f", content="a")).is_error


async def test_what_was_read_is_remembered_after_a_restart_and_a_pruning(store):
    Path("f").write_text("one\n")
    async with callboard.open_runtime(store) as runtime:
        await (await runtime.session("me")).call("file_read", {"path": "f"})
        await runtime.prune()
    Path("f").write_text("one\nmine\n")
    async with callboard.open_runtime(store) as runtime:
        me = await runtime.session("me")
        reply = await me.call("file_write", {"path": "f", "content": "two"})
    assert "has changed since" in reply.text
    assert Path("f").read_text() == "one\nmine\n"


async def test_a_yes_to_a_new_file_does_not_cover_one_that_has_appeared(me):
    policy = callboard.Policy(ask=lambda _: bool(Path("f").write_text("mine")))
    reply = await me.call("file_write", {"path": "f", "content": "new"}, policy=policy)
    assert "no longer do what was approved" in reply.text
    assert Path("f").read_text() == "mine"
