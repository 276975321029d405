"""Agents that work for another, each in a child session."""
