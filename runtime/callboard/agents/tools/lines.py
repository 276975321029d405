"""A model sees plain newlines, and a file keeps its own: its line ends, its mark and its last."""

from collections import defaultdict, deque

from callboard.kernel.errors import InvalidInputError

_BOM = "\ufeff"


def _ends_in_cr(text: str) -> bool:
    """Beside line feeds, a lone carriage return is part of a line."""
    return "\r" in text and "\n" not in text


def plain(text: str) -> str:
    return text.removeprefix(_BOM).replace("\r" if _ends_in_cr(text) else "\r\n", "\n")


def rewritten(text: str, content: str) -> str:
    """`content`, as the file that holds `text` would have it.

    A line that stays keeps its ending, and a new one takes that of the line above.
    """
    if not text or not content:
        return content
    mark = _BOM if text.startswith(_BOM) else ""
    new = content.removeprefix(_BOM).replace("\r\n", "\n")
    if plain(text).endswith("\n") and not new.endswith("\n"):  # A read does not show the last.
        new += "\n"
    if _ends_in_cr(text):
        return mark + new.replace("\n", "\r")
    endings = defaultdict[str, deque[str]](deque)
    for line in text.removeprefix(_BOM).split("\n")[:-1]:
        endings[line.removesuffix("\r")].append("\r\n" if line.endswith("\r") else "\n")
    ending = next(iter(endings.values()), ["\n"])[0]
    *lines, last = new.split("\n")
    for number, line in enumerate(lines):
        ending = endings[line].popleft() if endings.get(line) else ending
        lines[number] += ending
    return "".join([mark, *lines, last])


def edited(text: str, old: str, new: str, name: str) -> str:
    if _ends_in_cr(text):
        return edited(text.replace("\r", "\n"), old, new, name).replace("\n", "\r")
    whole, old, new = (each.replace("\r\n", "\n") for each in (text, old, new))
    if (at := whole.find(old)) < 0:
        raise InvalidInputError(
            f"`old` is not in {name}. Read the file, and copy it exactly, without line numbers."
        )
    if whole.find(old, at + 1) >= 0:
        raise InvalidInputError(
            f"`old` occurs more than once in {name}. Give more of the text around it."
        )
    lines = text.split("\n")

    def in_the_file(offset: int) -> int:
        above = lines[: whole.count("\n", 0, offset)]
        return offset + sum(line.endswith("\r") for line in above)

    # The last line has no ending, so it goes by the one above.
    line = lines[min(whole.count("\n", 0, at), len(lines) - 2)]
    new = new.replace("\n", "\r\n") if line.endswith("\r") else new
    return text[: in_the_file(at)] + new + text[in_the_file(at + len(old)) :]
