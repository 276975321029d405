from dataclasses import replace
from typing import Any

from pydantic import Field

from callboard.agents.conversations.messages import Sent, send_message
from callboard.agents.conversations.ops import get_agent
from callboard.agents.conversations.values import Permissions, Settings
from callboard.agents.mail.events import Lane
from callboard.agents.subagents.ops import start_subagent
from callboard.agents.tools.tool import Arguments, Filled, Reply, ToolContext, built_in
from callboard.kernel.errors import InvalidInputError

PROMPT = """\
Subagents: subagent_start gives a prompt to another agent, which sees nothing else unless forked. \
It is a job: wait for it with wait_create, and its final text is its result."""

_STATES = {
    "finished": "has finished",
    "failed": "has failed",
    "interrupted": "was interrupted",
    "needs_person": "needs a person",
}


class SubagentStart(Arguments):
    prompt: str
    name: Filled | None = None
    fork: bool = Field(default=False, description="Begin with a copy of your conversation.")
    continuable: bool = Field(default=False, description="It takes messages after answering.")
    model: Filled | None = None
    tools: list[str] | None = Field(
        default=None, description="Of your tools or sets; by default all."
    )
    permissions: Permissions | None = Field(default=None, description="At most your own.")


def placed(ctx: ToolContext, settings: Settings) -> dict[str, Any]:
    """The arguments that start a subagent: beside its parent, or else in the background."""
    if (model := settings.model) is not None and model not in ctx.models:
        known = ", ".join(ctx.models) or "none; leave `model` out"
        raise InvalidInputError(f"There is no model {model!r}. The models are: {known}.")
    if ctx.detached is None:
        return {"settings": settings}
    return {"settings": replace(settings, model=None, cwd=str(ctx.cwd)), **ctx.detached(model)}


@built_in("agents", "destroys")
async def subagent_start(ctx: ToolContext, args: SubagentStart) -> Reply:
    """Start a subagent in the background."""
    if args.fork and ctx.detached:
        raise InvalidInputError("Callboard does not see your conversation, so it cannot fork it.")
    mine = dict.fromkeys(
        name for tool in ctx.tools.values() for name in (tool.set, tool.name) if name
    )
    if unknown := [name for name in args.tools or () if name not in mine]:
        raise InvalidInputError(f"You have no {unknown[0]!r} to give. You have: {', '.join(mine)}.")
    tools = None if args.tools is None else tuple(args.tools)
    settings = Settings(args.model, permissions=args.permissions, tools=tools)
    wish = args.model_dump(include={"prompt", "name", "fork", "continuable"})
    starting = start_subagent(session=ctx.session, **placed(ctx, settings), **wish)
    started = await ctx.client.call(starting)
    name = started.session.rpartition("/")[2]
    text = f"Started the subagent {name} as {started.job}{', with no tools' * (tools == ())}."
    if args.permissions in ("ask", "full"):
        limit = "the user has allowed" if ctx.detached else "you have"
        text += f" It has no more permissions than {limit}."
    return Reply(text, {"session": started.session, "job": started.job})


class MessageSend(Arguments):
    to: str = Field(description="A subagent's name or job, a teammate, or 'parent'.")
    text: str = Field(max_length=65_536)
    wake: bool = Field(default=True, description="If false, it waits for their next step.")
    interrupt: bool = Field(default=False, description="Stop its current work first.")
    key: Filled | None = Field(default=None, description="The same key sends only once.")


@built_in("agents", "adds")
async def message_send(ctx: ToolContext, args: MessageSend) -> Reply:
    """Send a message to a subagent, a teammate or your parent."""
    lane: Lane = "steer" if args.wake else "quiet"
    sending = send_message(
        args.text, to=args.to, lane=lane, sender=ctx.session, key=args.key, interrupt=args.interrupt
    )
    sent = await ctx.client.call(sending)
    recipient = await ctx.client.call(get_agent(session=sent.to))
    data = {"message": sent.id, "to": sent.to, "status": sent.status, "job": sent.job}
    return Reply(sent_line(sent, sent.to, recipient.status, recipient.doing, args.wake), data)


def sent_line(sent: Sent, name: str, status: str, doing: str, wake: bool) -> str:
    """What became of a message. `status` and `doing` are its recipient's."""
    if not sent.is_new:
        return f"Nothing was sent to {name}: your key names {sent.id}, which is {sent.status}."
    if sent.job:
        state = f"works on it as {sent.job}"
    elif doing and status in ("working", "waiting", "asking"):
        state = f"is {doing}"
    else:
        state = _STATES.get(status, f"is {status}") + (f" ({doing})" if doing else "")
    line = f"Queued {sent.id} for {name}, who {state}."
    if wake and sent.lane == "quiet":
        return f"{line} It was not woken: you have reached the wake limit, with no work between."
    is_at_work = status in ("working", "asking")
    return line + " It is read when something else wakes them." * (not wake and not is_at_work)
