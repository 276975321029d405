"""Durable labels over jobs."""
