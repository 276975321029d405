# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from callboard.client.client import Client
    from callboard.waits.ops import Outcome


class GeneratedWait:
    _client: Client
    _wait: str

    async def info(self) -> Outcome:
        """A wait as it stands.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.waits.ops import get_wait

        return await self._client.call(get_wait(wait=self._wait))

    async def cancel(self) -> None:
        """Call a wait off. What it waited for goes on.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        from callboard.waits.ops import cancel_wait

        return await self._client.call(cancel_wait(wait=self._wait))
