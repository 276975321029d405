"""The handles of jobs and groups, and starting them."""
