"""What the page shows of teams."""
