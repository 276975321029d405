"""A worker: it takes orders from a Temporal task queue, and runs them as jobs of its own store."""
