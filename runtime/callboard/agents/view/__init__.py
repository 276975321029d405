"""What the page shows of an agent."""
