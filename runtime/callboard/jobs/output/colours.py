"""Terminal colours as a few names, so that a page can pick shades that suit its theme."""

import re
from functools import lru_cache

_HUES = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "")
_SET = {1: "bold", 2: "dim", 3: "italic", 4: "underline"}
_UNSET = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underline"}, 39: set(_HUES)}


@lru_cache(maxsize=1024)
def restyle(style: str, parameters: str) -> str:
    """`style`, a list of names with spaces between, after the escape `ESC [ parameters m`."""
    if parameters.startswith(("<", "=", ">", "?")):  # A private mode, such as the keyboard's.
        return style
    names = set(style.split())
    # The colon form of a true colour has an empty field where the other has none.
    fields = re.split("[;:]", parameters.replace("::", ":"))
    codes = (int(field[:3]) if field.isdigit() else 0 for field in fields)
    for code in codes:
        hue = code % 10 if 30 <= code <= 37 or 90 <= code <= 97 else None
        if code in (38, 48, 58):
            indexed = next(codes, 0) == 5
            hue = _nearest(*(next(codes, 0) for _ in range(1 if indexed else 3)))
            hue = hue if code == 38 else None
        if hue is not None:
            names = names - set(_HUES) | {_HUES[hue]}
        elif code in _SET:
            names.add(_SET[code])
        else:
            names = names - _UNSET.get(code, set()) if code else set()
    return " ".join(sorted(filter(None, names)))


def _nearest(*colour: int) -> int:
    if len(colour) == 1:
        if colour[0] < 16:
            return colour[0] % 8
        cube = colour[0] - 16
        colour = (cube // 36, cube // 6 % 6, cube % 6) if cube < 216 else (0, 0, 0)
    return sum(1 << bit for bit, level in enumerate(colour) if level > 0.6 * max(colour))
