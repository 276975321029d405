from __future__ import annotations

from callboard.client._generated import GeneratedSession
from callboard.client.client import Client
from callboard.jobs.handles.starts import StartsJobs
from callboard.sessions.ops import SessionInfo, open_session


class Session(StartsJobs, GeneratedSession):
    """A named context that owns work. The handle addresses its lineage, by `name`."""

    _session: str

    def __init__(self, client: Client, info: SessionInfo) -> None:
        self.id, self.name = info.id, info.name
        self._session = info.name
        self._client = client

    def __repr__(self) -> str:
        return f"<Session {self.id} {self.name!r}>"

    async def child(self, name: str) -> Session:
        """Open, or create, the session `PARENT/name`. Cancelling this one ends its work too.

        The session is saved when this returns. A cancelled call may still have made it.

        Args:
            name: The last part of its name.

        Raises:
            InvalidInputError: The name is not printable text, or sessions nest too deep.
        """
        request = open_session(session=f"{self.name}/{name}")
        return Session(self._client, await self._client.call(request))
