"""Function jobs that run in other processes: here, and on the workers of a queue."""
