"""Callboard for programs that do not use Trio: it runs on a thread of its own."""
