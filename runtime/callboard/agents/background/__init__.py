"""Subagents that need no process of their parent's: the store's owner keeps them going."""
