"""The journal, the store, actors and the operation registry. The kernel knows no feature."""
