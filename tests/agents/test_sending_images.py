"""Each way by which an image reaches a model."""

from pathlib import Path

import pytest

import callboard
from callboard.models import Image, ModelError, ScriptedModel, call

PNG, GIF = b"\x89PNG\r\n\x1a\n\0", b"GIF89a\0"


def images_in(model):
    return [[each.media_type for each in m.images] for m in model.last_prompt.messages if m.images]


async def test_a_prompt_and_a_message_carry_them(session):
    Path("a.jpg").write_bytes(PNG)
    agent = callboard.Agent(model := ScriptedModel(lambda _: "Seen."))
    await session.ask(agent, "Look.", images=["a.jpg", GIF])
    await session.send("And this.", images=Path("a.jpg"))
    await session.ask(agent)
    assert images_in(model) == [["image/png", "image/gif"], ["image/png"]]


async def test_an_unfinished_prompt_is_resumed_only_with_the_same_images(session):
    agent = callboard.Agent(model := ScriptedModel(lambda _: ModelError("Down.")))
    for image in (PNG, PNG, GIF):
        with pytest.raises(ModelError):
            await session.ask(agent, "Look.", images=[image])
    assert images_in(model) == [["image/png"], ["image/gif"]]


async def test_a_script_finds_them_in_its_inbox(session):
    await session.send("Look.", images=[PNG])
    assert [letter.images for letter in await session.inbox()] == [(Image.from_bytes(PNG),)]


async def test_a_function_returns_them_and_file_read_reads_one(session):
    def plot() -> Image:
        return Image.from_bytes(PNG)

    def report() -> dict:
        return {"title": "Sales", "charts": [Image.from_bytes(GIF), plot()]}

    Path("shot").write_bytes(GIF)
    Path("note.txt").write_text("GIF89a is a format.")
    reads = [call("file_read", path=path) for path in ("shot", "note.txt")]
    model = ScriptedModel([call("plot"), call("report"), reads, "Seen."])
    await session.ask(callboard.Agent(model, tools=["files", plot, report]), "Go.")
    assert images_in(model) == [["image/png"], ["image/gif", "image/png"], ["image/gif"]]
    results = [each.text for each in model.last_prompt.messages if each.role == "tool"]
    assert results[1] == '{"title":"Sales","charts":["[image 1]","[image 2]"]}'
    assert "is a format" in results[3]


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (["absent.png"], "absent.png"),
        (["."], "not a regular file"),
        ([__file__], "PNG, JPEG, GIF or WebP"),
        ([PNG] * 9, "at most 8"),
        ([PNG + bytes(4_000_000)], "Scale it down"),
        ([Image("image/png", "AAAA")], "PNG, JPEG, GIF or WebP"),
        ([7], "not a int"),
    ],
)
async def test_what_is_no_image_is_refused_and_not_saved(virtual, autojump_clock, images, cause):
    with pytest.raises(callboard.InvalidInputError, match=cause):
        await virtual.send("Look.", images=images)
    assert await virtual.inbox() == []


async def test_a_function_that_returns_too_many_or_a_false_one_is_an_error(session):
    def many() -> list:
        return [Image.from_bytes(PNG)] * 9

    def false() -> Image:
        return Image("image/png", "not base64")

    for name, cause in (("many", "at most 8"), ("false", "base64")):
        reply = await session.call(name, tools=[many, false])
        assert (reply.is_error, reply.images, cause in reply.text) == (True, (), True)
