"""Images in a transcript."""

import pytest

import callboard
from callboard import CallboardError
from callboard.models import Image, Message

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


async def test_an_image_is_saved_whole_and_counts_towards_the_context(store):
    message = Message("user", "Look.", images=(Image.from_bytes(PNG),))
    async with callboard.open_runtime(store) as rt:
        await (await rt.session("test")).record(message)
    async with callboard.open_runtime(store) as rt:
        session = await rt.session("test")
        assert await session.transcript() == [message]
        assert (await session.health()).tokens > 1500


async def test_what_is_no_image_or_too_large_is_refused(owner):
    for content, why in [(b"text", "PNG, JPEG"), (PNG + bytes(4_000_000), "Scale it down")]:
        with pytest.raises(CallboardError, match=why):
            Image.from_bytes(content)
    session, good = await owner.session("test"), Image.from_bytes(PNG)
    for images in [(good,) * 9, (Image("image/png", "no base64"),), (Image("text/html", "AAAA"),)]:
        with pytest.raises(CallboardError, match="images"):
            await session.record(Message("user", "Look.", images=images))
    assert await session.transcript() == []
