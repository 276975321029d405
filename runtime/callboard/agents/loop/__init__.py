"""Callboard's own agent loop."""
