"""Prompts and commands that are due at a time, once or again and again."""
