"""A piece is one stored value: the name of its encoding, a colon, and its bytes in base64."""

from base64 import b64decode, b64encode

from callboard.kernel import api_keys


def pack(encoding: str, content: bytes, keys: list[str]) -> str:
    """Each of `keys` is blanked with as many bytes, since an encoding may have counted them."""
    for key in keys:
        secret = key.encode(errors="replace")
        blank = api_keys.MARK.encode().ljust(len(secret), b"*")[: len(secret)]
        content = content.replace(secret, blank)
    return f"{encoding}:{b64encode(content).decode()}"


def unpack(piece: str) -> tuple[str, bytes]:
    encoding, _, content = piece.rpartition(":")
    return encoding, b64decode(content)
