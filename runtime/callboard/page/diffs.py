"""Compares two texts for a view, such as a draft and the file that changed beneath it."""

from callboard.kernel import diffs
from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.scopes import off_loop


@operation("page.diff")
async def compare_texts(core: Core, *, old: str, new: str) -> str:
    """The lines that differ, each after "-" or "+", with a few that do not."""
    return await off_loop(lambda: "\n".join(diffs.marked(old, new)))
