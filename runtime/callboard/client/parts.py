"""A feature subclasses these to give `Session` or `Runtime` methods that are written by hand.

`scripts/generate` finds each direct subclass, and makes it a base of that handle.
"""

from callboard.client.client import Client


class SessionPart:
    id: str
    name: str
    _client: Client


class RuntimePart:
    _client: Client
