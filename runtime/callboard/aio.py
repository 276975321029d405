"""Callboard for asyncio programs. The handles are those of `callboard` itself."""

from callboard.client.hosts.aio import connect, open_runtime

__all__ = ["connect", "open_runtime"]
