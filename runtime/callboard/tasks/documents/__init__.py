"""The text of each document: read as people write it, and changed only where we mean to."""
