"""`callboard workflow`, and what the commands for jobs say of a workflow."""
