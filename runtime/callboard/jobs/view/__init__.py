"""What the page shows of jobs and groups."""
