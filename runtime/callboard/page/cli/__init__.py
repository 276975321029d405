"""`callboard ui` and `callboard search`."""
