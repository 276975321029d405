"""Long-running work, kept as a folder of documents that any session can pick up."""
