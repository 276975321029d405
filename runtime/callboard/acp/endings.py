"""What the end of an outside agent's turn means: an answer, more to do, or an error."""

from typing import Literal

from attrs import frozen

from callboard.acp.adapter import Adapter
from callboard.acp.connection import Connection
from callboard.acp.ops import GO_ON
from callboard.acp.wire import Json, RpcError, take
from callboard.agents.conversations import steps
from callboard.agents.driver import BROKEN_OFF
from callboard.agents.models.model import ModelError

_DIED = f"Your process was restarted. Check the outcome of any call that it cut off. {GO_ON}"
CUT_OFF = (
    "Your turn was stopped. A call that was running may have had some or all of its effect, "
    f"whatever its result says, so check before you repeat it. {GO_ON}"
)
_REFUSED = "Go on without that, or say why you cannot."


@frozen
class TurnEnding:
    line: str = ""
    """For the agent, if it still owes a reply."""
    mishap: str = ""
    """What went wrong, if it is worth another try."""
    error: ModelError | None = None

    @property
    def how(self) -> Literal["answered", "unfinished"]:
        return "unfinished" if self.line or self.error else "answered"


async def ending_of(
    reply: Json | None, connection: Connection, adapter: Adapter, *, stopped: str
) -> TurnEnding:
    """`reply` is None if the process has ended without one.

    If we have asked for the turn to end, `stopped` is what to tell the agent of that.
    """
    if reply is None and stopped:
        return TurnEnding(stopped)
    if reply is None:
        return TurnEnding(
            _DIED, f"ended in the middle of a turn ({await connection.how_it_ended()})"
        )
    if "error" in reply:
        error = RpcError(take(reply, "error", dict))
        return TurnEnding(error=adapter.error_of(error, connection.quota))
    match take(reply.get("result"), "stopReason", str):
        case "cancelled" if stopped:
            return TurnEnding(stopped)
        case "cancelled" if connection.refusals:  # Some agents end their turn at a refusal.
            return TurnEnding(f"{connection.refusals[-1]} {_REFUSED}")
        case "cancelled":
            return TurnEnding(BROKEN_OFF, "cancelled its own turn")
        case "max_tokens":
            return TurnEnding(steps.GO_ON, "was cut off at its output limit")
        case "max_turn_requests":
            return TurnEnding(GO_ON)
        case "refusal":
            return TurnEnding(error=ModelError("The agent refused to answer."))
    return TurnEnding()
