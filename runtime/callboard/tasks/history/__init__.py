"""Versions of a task's workspace. Synchronous: call it in a thread, with the task locked."""
