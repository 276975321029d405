"""The ways in: `open_runtime`, and the command line."""
