"""Commands for agents that others wrote: the MCP server, its hooks and their set-up."""
