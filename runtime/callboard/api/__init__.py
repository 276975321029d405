"""The handles that users hold. Each is a thin view of the operations, through an `Opener`."""
