"""Other people's MCP servers, as an agent's tools."""
