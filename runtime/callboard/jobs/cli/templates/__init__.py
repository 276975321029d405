"""Fills the placeholders of a shell command with names, which stay text."""
