"""`callboard handoff`."""
