"""Callboard for asyncio programs. The handles are those of `callboard` itself."""

from callboard.surfaces.hosts.aio import connect, open_runtime

__all__ = ["connect", "open_runtime"]
