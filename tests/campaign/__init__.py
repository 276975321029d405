"""Kills a real runtime again and again, and audits what is left. See docs/reliability.md."""
