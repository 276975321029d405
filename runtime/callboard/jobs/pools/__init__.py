"""Named concurrency limits, shared by all sessions of a store."""
