"""Typed plans, applied to a Git repository as one commit, under its owner's authority."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Kind", "Receipt", "Records", "Update"]

if TYPE_CHECKING:
    from callboard.writeback.records import Kind, Records, Update
    from callboard.writeback.values import Receipt
else:

    def __getattr__(name: str) -> object:
        """Names load on first use, since every program reads this folder's manifest."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(
            import_module(".values" if name == "Receipt" else ".records", __name__), name
        )
