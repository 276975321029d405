"""`callboard team` and `callboard ticket`."""
