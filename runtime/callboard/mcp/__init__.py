"""Callboard inside agents that others wrote: an MCP server, and hooks."""
