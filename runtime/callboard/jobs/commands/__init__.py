"""Command jobs: the runtime's side of the keeper."""
