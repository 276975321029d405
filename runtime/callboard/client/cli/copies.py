"""Commands that copy a store, or its journal."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json
from callboard.client.copies.export import export as lines_of
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.files import PRIVATE, beside, drafted
from callboard.kernel.store import belongs_to_a_store, locate

# JSON may hold these raw, and a terminal or a reader of lines would act on them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def export(
    file: Annotated[str | None, Parameter(help="A new file; by default, stdout.")] = None,
    /,
    *,
    after: Annotated[int, options.AMOUNT, Parameter(help="Only the events past this seq.")] = 0,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: Annotated[bool, Parameter(show=False)] = True,
) -> None:
    _refuse(session)
    lines = (line.translate(_ESCAPES).encode() for line in lines_of(store, after=after))
    if file is None:
        sys.stdout.buffer.writelines(lines)
    else:
        _write(locate(file), lines)


def _write(path: Path, lines: Iterable[bytes]) -> None:
    if path.exists() or belongs_to_a_store(path) or not path.parent.is_dir():
        raise InvalidInputError(
            f"Cannot export to {path}. Name a new file, in a folder that exists and is no store."
        )
    with drafted(beside(path), lines, mode=PRIVATE) as draft:
        os.link(draft, path)


def backup(
    folder: Annotated[str, Parameter(help="A new or empty folder, outside the store.")],
    /,
    *,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    from callboard.client.copies.backup import backup  # It imports every feature.

    _refuse(session)
    seq, path = backup(store, folder), str(locate(folder))
    if json:
        print_json({"path": path, "seq": seq})
    else:
        print(f"Backed up to {plain(path)}, as of event {seq}.")


def _refuse(session: str | None) -> None:
    if session is not None:
        raise InvalidInputError("This takes the whole store. Leave out --session.")
