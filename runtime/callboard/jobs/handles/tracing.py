"""Exports the spans of past attempts, for a block whose program has a tracer."""

from contextlib import suppress

import trio

from callboard.client.client import TrioClient
from callboard.jobs.traces.ops import take_attempts, wait_for_attempts
from callboard.kernel import tracing
from callboard.kernel.errors import CallboardError
from callboard.kernel.scopes import move_on_after_real

_TRY_AGAIN_S = 1.0
_PATIENCE_S = 5.0
_SPANS_IN_A_TURN = 100


def export_spans(client: TrioClient) -> None:
    """From now until the block ends. Safe to repeat."""
    if tracing.is_on():
        client.resource(_Exporter)


class _Exporter:
    def __init__(self, client: TrioClient) -> None:
        self._client = client
        client.supervisor.start("tracing", self._follow)

    async def _follow(self) -> None:
        after = 0
        while True:
            try:
                after = await self._client.call(wait_for_attempts(after=after))
                await self._take()
            except CallboardError:
                await trio.sleep(_TRY_AGAIN_S)

    async def _take(self) -> None:
        from callboard.jobs.traces.spans import export

        await trio.lowlevel.checkpoint_if_cancelled()
        with move_on_after_real(_PATIENCE_S, shield=True):  # The owner gives each only once.
            taken = await self._client.call(take_attempts(run=self._client.run))
            for number, attempt in enumerate(taken, 1):
                export(attempt)
                if number % _SPANS_IN_A_TURN == 0:
                    await trio.lowlevel.cancel_shielded_checkpoint()

    async def aclose(self) -> None:
        """The end of the block has just cancelled its jobs."""
        with trio.CancelScope(shield=True), suppress(CallboardError):
            await self._take()
