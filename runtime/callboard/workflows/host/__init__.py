"""The side of a process that runs workflows."""
