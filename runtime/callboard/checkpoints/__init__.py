"""Threads of checkpoints, as a graph framework saves them. The owner only keeps each one's log."""
