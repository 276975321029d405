"""The page's own files. They hold no data, so they need no token."""

from functools import cache
from pathlib import Path

import callboard

_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


@cache
def _paths() -> dict[str, Path]:
    """A table, so that no part of an address ever becomes part of a path."""
    package = Path(callboard.__file__).parent
    in_a_wheel, in_a_checkout = package / "ui", package.parents[1] / "ui"
    folder = in_a_wheel if in_a_wheel.is_dir() else in_a_checkout
    found = {f"/{p.relative_to(folder)}": p for p in folder.rglob("*") if p.suffix in _TYPES}
    return found | {"/": folder / "index.html"}


def page_file(address: str) -> tuple[bytes, str] | None:
    """Its content and type."""
    path = _paths().get(address)
    return (path.read_bytes(), _TYPES[path.suffix]) if path else None
