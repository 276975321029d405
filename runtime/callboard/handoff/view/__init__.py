"""What the page shows of context health and handoffs."""
