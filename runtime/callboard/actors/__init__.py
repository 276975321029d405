"""Shows the live actors of every process that has the store open. It stores nothing."""
