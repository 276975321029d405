"""Tells whether a broken-off run's jobs still stand for what a script would start today."""
