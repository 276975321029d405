"""Callboard inside agents that others wrote: an MCP server, hooks, and setting both up."""
