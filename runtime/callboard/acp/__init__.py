"""Coding agents in other programs, driven over the Agent Client Protocol."""
