# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from callboard.client.client import Client
    from callboard.jobs.groups.ops import GroupInfo


class GeneratedGroup:
    _client: Client
    _group: str

    async def delete(self) -> None:
        """Delete the label. Its jobs go on, and so do the waits on it.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        from callboard.jobs.groups.ops import delete_group

        return await self._client.call(delete_group(group=self._group))

    async def info(self) -> GroupInfo:
        """A group as it stands: its label, and exact counts by status.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.jobs.groups.ops import get_group_info

        return await self._client.call(get_group_info(group=self._group))
