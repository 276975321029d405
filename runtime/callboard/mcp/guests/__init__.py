"""Agents that run in other programs and reach us over MCP: which lineage is whose."""
