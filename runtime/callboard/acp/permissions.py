"""An agent's requests for permission go to our policy, and if need be to a person."""

from pathlib import Path

from callboard.acp.adapter import Adapter
from callboard.acp.calls import Call
from callboard.acp.wire import Json, take
from callboard.agents.conversations.values import ToolCall
from callboard.agents.driver import DriverContext
from callboard.agents.tools.calling import MustStopError
from callboard.kernel.errors import CallboardError, StoreError

CANCELLED: Json = {"outcome": "cancelled"}


async def refusal_of(context: DriverContext, adapter: Adapter, call: Call, folder: Path) -> str:
    """Why `call` may not run, or nothing if it may. After a crash, it gives the same answer."""
    try:
        # One of ours is judged when it reaches us, by what it would really do.
        if not adapter.our_tool(call) and (effect := adapter.effect_of(call, context.tools.cwd)):
            asked = ToolCall(call.saved_as, adapter.name_of(call), effect.summary)
            await context.approve(asked, effect, repeatable=True)
    except (StoreError, MustStopError):
        raise
    except CallboardError as error:
        return str(error)
    adapter.granted(call, folder)
    return ""


def outcome_of(request: Json, *, allowed: bool) -> Json:
    """Never `allow_always`, after which the agent would not ask again."""
    kind = "allow_once" if allowed else "reject_once"
    for option in take(request, "options", list):
        if take(option, "kind", str) == kind:
            return {"outcome": "selected", "optionId": option.get("optionId")}
    return CANCELLED
