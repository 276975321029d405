"""Images as people give them.

Each counts as about 1,600 tokens until the provider has counted it. A compaction or a handoff keeps
the latest that the model has yet to see, and may drop the others from its context.
"""

import base64
import os
import stat
from collections.abc import Iterable

from callboard.agents.conversations.values import MOST_IMAGE_BYTES, MOST_IMAGES, Image
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.oserrors import explained

_HEAD_BYTES = 16

Picture = Image | bytes | str | os.PathLike[str]
"""An image, a file's content, or its path."""


def images_of(given: Picture | Iterable[Picture]) -> tuple[Image, ...]:
    is_one = isinstance(given, bytes | str) or not isinstance(given, Iterable)
    pictures = [given] if is_one else list(given)  # type: ignore[arg-type]
    if len(pictures) > MOST_IMAGES:
        raise InvalidInputError(
            f"A message has at most {MOST_IMAGES} images, and this has {len(pictures)}."
        )
    return tuple(map(_image, pictures))


def image_in(content: bytes) -> Image | None:
    """None for what is not an image, such as text that begins with "GIF89a"."""
    try:
        Image.from_bytes(content[:_HEAD_BYTES])
    except InvalidInputError:
        return None
    return Image.from_bytes(content) if b"\0" in content else None


def _image(given: object) -> Image:
    if isinstance(given, Image):
        try:  # A provider would refuse a false one, and with it every later request.
            given = base64.b64decode(given.data, validate=True)
        except (TypeError, ValueError):
            raise InvalidInputError("An Image's data is base64. Use Image.from_bytes.") from None
    if isinstance(given, bytes):
        return Image.from_bytes(given)
    if not isinstance(given, str | os.PathLike):
        raise InvalidInputError(
            f"An image is a path, bytes or a callboard.models.Image, not a {type(given).__name__}."
        )
    path = os.fspath(given)
    with explained(f"read {path}", InvalidInputError):
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise InvalidInputError(f"{path} is not a regular file.")
        if (size := os.path.getsize(path)) > MOST_IMAGE_BYTES:
            raise InvalidInputError(
                f"{path} has {size:,} bytes, and an image at most {MOST_IMAGE_BYTES:,}. "
                "Scale it down."
            )
        with open(path, "rb") as file:
            content = file.read()
    try:
        return Image.from_bytes(content)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None
