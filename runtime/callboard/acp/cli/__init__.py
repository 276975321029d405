"""What the command line needs for outside agents."""
