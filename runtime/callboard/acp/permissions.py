"""An agent's requests for permission go to our policy, and if need be to a person.

A runtime that resumes a turn reads some requests again. It must not judge them again, since their
tools may be running. So each answer is kept in the process's folder before it is sent.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import orjson
import trio

from callboard.acp.adapter import Adapter
from callboard.acp.calls import Call
from callboard.acp.wire import Json, take
from callboard.agents.conversations.values import ToolCall
from callboard.agents.driver import DriverContext
from callboard.agents.tools.calling import MustStopError
from callboard.kernel.errors import CallboardError, StoreError

_CANCELLED: Json = {"outcome": "cancelled"}
_HELD_BACK = "This call did not run: your turn was paused before it began."


class PermissionRequests:
    """`on_change` is told when a call turns out not to run.

    `until_weighed` waits for the driver to weigh all that has been heard. Without that, a quick
    agent could outrun a stop.
    """

    def __init__(
        self,
        context: DriverContext,
        adapter: Adapter,
        folder: Path,
        on_change: Callable[[], object],
        until_weighed: Callable[[], Awaitable[None]],
    ) -> None:
        self._context, self._adapter, self._folder = context, adapter, folder
        self._on_change, self._until_weighed = on_change, until_weighed
        self._undecided: set[trio.CancelScope] = set()
        self.refusals: list[str] = []
        self.reset()

    def reset(self, refusing: str = "") -> None:
        """For a new turn, or the time between two. With `refusing`, that is every answer."""
        self._refusing, self._is_holding_back, self._is_cancelling = refusing, False, False

    def hold_back(self) -> None:
        """Permit no further tool. Each that asks then waits for `cancel`."""
        self._is_holding_back = True

    def cancel(self) -> None:
        self._is_cancelling = True
        for scope in self._undecided:
            scope.cancel()

    async def answer(self, params: Json, call: Call, as_asked: Call, name: str) -> Json:
        """The outcome of the request `name`. It gives `call` any refusal.

        `as_asked` is a copy from the time of the request, which later updates leave alone.
        """
        outcome: Json
        kept = self._folder / f"answer-{name}"
        try:
            outcome, call.refusal = orjson.loads(kept.read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):  # Then none has been sent.
            outcome = await self._decide(params, call, as_asked)
            with suppress(FileNotFoundError):  # The folder goes when the process has ended.
                kept.write_bytes(orjson.dumps([outcome, call.refusal]))
        self._on_change()
        return outcome

    async def _decide(self, params: Json, call: Call, as_asked: Call) -> Json:
        if not self._folder.exists():  # The process has ended, and how it was answered is lost.
            return _CANCELLED
        with trio.CancelScope() as scope:
            self._undecided.add(scope)
            try:
                await self._until_weighed()
                if self._is_holding_back or self._is_cancelling:
                    raise MustStopError(_HELD_BACK)
                call.refusal = self._refusing or await self._refusal_of(as_asked)
                return _chosen(params, "reject_once" if call.refusal else "allow_once")
            except MustStopError as error:
                call.refusal = str(error)
                self._on_change()
                if not self._is_cancelling:
                    await trio.sleep_forever()
            finally:
                self._undecided.remove(scope)
        return _CANCELLED

    async def _refusal_of(self, call: Call) -> str:
        """Why `call` may not run, or nothing if it may."""
        context, adapter = self._context, self._adapter
        try:
            # One of ours is judged when it reaches us, by what it would really do.
            if not adapter.our_tool(call) and (
                effect := adapter.effect_of(call, context.tools.cwd)
            ):
                asked = ToolCall(call.saved_as, adapter.name_of(call), effect.summary)
                await context.approve(asked, effect, repeatable=True)
        except (StoreError, MustStopError):
            raise
        except CallboardError as error:
            self.refusals.append(str(error))
            return str(error)
        adapter.granted(call, self._folder)
        return ""


def _chosen(params: Json, kind: str) -> Json:
    """Never give `allow_always`, after which the agent would not ask again."""
    for option in take(params, "options", list):
        if take(option, "kind", str) == kind:
            return {"outcome": "selected", "optionId": option.get("optionId")}
    return _CANCELLED
