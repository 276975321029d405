"""Typed plans, applied to a Git repository as one commit, under its owner's authority."""

from callboard.writeback.records import Kind, Records, Update
from callboard.writeback.values import Receipt

__all__ = ["Kind", "Receipt", "Records", "Update"]
