"""Every request about tasks."""
