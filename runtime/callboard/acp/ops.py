"""The owner's side of driving an outside agent. With these, a crash loses and repeats nothing.

1. The agent's process is a command, so the keeper parents it and spools all that it says.
2. A prompt's id is committed before it is sent. The keeper writes each key to a process once, so
   after a crash whatever may not have been sent is simply sent again.
3. What the agent has said is committed together with how far its output has been read.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, Unpack

from attrs import evolve, frozen
from pydantic import Field

from callboard.acp import events as e
from callboard.acp.metering import Meter
from callboard.acp.service import AgentProcesses
from callboard.acp.state import AcpSession, Unheard
from callboard.agents.conversations import transcript
from callboard.agents.conversations.reports import note_context
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.steps import prepare_card
from callboard.agents.conversations.values import Count, Message, PlanEntry, Prices, Usage
from callboard.agents.mail.service import Mailboxes
from callboard.handoff import brief
from callboard.handoff.service import Handoffs
from callboard.jobs.commands.ops import command_maker
from callboard.jobs.commands.options import Argument, LocalSetup
from callboard.jobs.commands.service import Commands
from callboard.jobs.events import OWN_PROCESS, JobJoined, JobQueued, Terms
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

GO_ON = "Go on where you left off."
FIRST_PROMPT_ID = 100
"""The requests that set a process up have the ids below it."""
_MOST_OUTPUT = 256 << 20


@dataclass(frozen=True, slots=True)
class Entry:
    """One thing to record, of all that an agent reports."""

    message: Message | None = None
    fill: e.Fill | None = None
    total: Usage | None = None
    """Of the whole turn."""
    compaction: e.Compaction | None = None
    plan: list[PlanEntry] | None = None
    is_unprompted: bool = False
    """It came before the turn's prompt, so it does not show that the agent has had that."""


@frozen
class AcpStanding:
    """How a session's outside agent stands."""

    folder: str
    process: e.ProcessStarted | None
    is_usable: bool
    """Whether that can be given a prompt."""
    unheard: Unheard | None
    opened: e.ProcessReady | None
    turn: e.OpenTurn | None
    position: e.Position
    told: int
    instructions: str


def _describe(core: Core, known: AcpSession) -> AcpStanding:
    processes = core.service(AgentProcesses)
    return AcpStanding(
        str(processes.folder(known.session)),
        known.process,
        processes.is_usable(known),
        known.unheard,
        known.opened,
        known.turn,
        known.position,
        known.told,
        known.instructions,
    )


def _head(core: Core, lineage: str) -> AcpSession:
    if known := core.service(AgentProcesses).find(lineage):
        return known
    head = core.service(Sessions).get(lineage).head
    begun: AcpSession = core.emit(
        e.AcpSessionBegun(core.entities.new_id(AcpSession), lineage, head)
    )
    return begun


def _served_by(core: Core, lineage: str, job: str) -> AcpSession:
    known = core.service(AgentProcesses).find(lineage)
    if not (known and known.process and known.job == job):
        raise StaleError(f"{job} is no longer the process of the agent in {lineage}.")
    return known


@operation("acp.attach", repeatable=True)
async def attach_agent(core: Core, *, session: SessionName, run: Name) -> AcpStanding:
    """Say how a session's outside agent stands. Any process that it has then ends with `run`."""
    commands = core.service(Commands)

    def attach() -> AcpStanding:
        core.service(Sessions).check(session, run)
        known = _head(core, session)
        if known.is_running and (job := core.entities.get(Job, known.job)).run != run:
            core.emit(JobJoined(job.id, job.terms, run))
        if known.turn and not commands.heeds_keys:  # The process would be given its prompt again.
            return evolve(_describe(core, known), is_usable=False)
        return _describe(core, known)

    await commands.ready()
    return await core.decide(attach)


@operation("acp.start", done_once_saved=True)
async def start_process(
    core: Core,
    *,
    session: SessionName,
    run: Name,
    label: Name,
    argv: Annotated[list[Argument], Field(min_length=1)],
    launch: Name,
    **setup: Unpack[LocalSetup],
) -> str:
    """Start the process of a session's outside agent, and reply with its job.

    Args:
        launch: A digest of all that cannot be changed once it runs.
    """

    def start() -> str:
        core.service(Sessions).check(session, run)
        core.service(Conversations).check_not_stopped(session)
        if (last := core.service(AgentProcesses).find(session)) and last.is_running:
            raise StaleError(f"The agent in {session} still has a process, {last.job}.")
        command = command_maker(core, setup, str(setup["cwd"]), stdin=True)(argv)
        id, terms = core.entities.new_id(Job), Terms(max_output=_MOST_OUTPUT)
        job = core.emit(JobQueued(id, session + OWN_PROCESS, terms, run, label, command))
        core.emit(e.ProcessStarted(_head(core, session).id, id, launch))
        core.service(Jobs).admit([job])
        return id

    await core.service(Commands).ready()
    return await core.decide(start)


@operation("acp.send", repeatable=True)
async def send_line(
    core: Core, *, job: Name, line: Annotated[bytes, Field(repr=False)], key: Name | None = None
) -> None:
    """Write to an agent's process, unless that has ended or has been sent this `key`."""
    await core.service(Commands).write(job, line, key)


@operation("acp.ready")
def note_ready(
    core: Core,
    *,
    session: SessionName,
    job: Name,
    agent: Annotated[str, Field(max_length=1 << 20)],
    remote: Name,
    is_fresh: bool,
    takes_images: bool,
    offset: Count,
) -> AcpStanding:
    """Record that the process has made or reloaded the session that `agent` knows as `remote`.

    Args:
        offset: Of its output. What it has said before that is a replay.
    """
    known = _served_by(core, session, job)
    core.emit(e.ProcessReady(known.id, agent, remote, is_fresh, takes_images))
    core.emit(e.Advanced(known.id, e.Position(offset, offset), known.told))
    return _describe(core, known)


@operation("acp.prompt")
def begin_turn(
    core: Core, *, session: SessionName, job: Name, instructions: str, aside: bool = False
) -> e.OpenTurn | None:
    """Record a prompt that is about to be sent. Replies None if the process is on its way out.

    Args:
        instructions: A digest of those that the agent will then have been given.
    """
    known = _served_by(core, session, job)
    if not core.service(AgentProcesses).is_usable(known):
        return None
    offset = core.service(Outputs).measure(f"{job}.1").size
    turn = e.OpenTurn(FIRST_PROMPT_ID + known.turns, offset, aside)
    core.emit(e.Prompted(known.id, turn, instructions))
    return turn


@operation("acp.record")
def record_output(
    core: Core,
    *,
    session: SessionName,
    job: Name,
    epoch: Count,
    entries: list[Entry],
    position: e.Position,
    ending: Literal["answered", "unfinished"] | None = None,
    prices: Prices | None = None,
    hidden: Hidden = None,
) -> AcpStanding:
    """Record what an agent has reported in its open turn, and how far that has been read.

    Args:
        epoch: If the agent has been interrupted since, its messages are dropped.
        ending: How the turn has ended, if it has. An unfinished one still owes a reply.
        prices: To work out the cost by, in place of the agent's own figure.
    """
    known = _served_by(core, session, job)
    if known.turn is None:
        raise StaleError(f"The agent in {session} has no open turn.")
    conversation, told = core.service(Conversations).open(session), known.told
    is_kept = epoch == conversation.interruptions and not known.turn.aside
    meter = Meter(core, known, conversation, prices)

    def add(message: Message, is_unprompted: bool = False) -> None:
        nonlocal told
        if is_kept and (message.role != "tool" or message.call_id in conversation.open_calls):
            transcript.append(core, conversation, message)
            told = told if is_unprompted or message.role == "user" else conversation.length

    for entry in entries:
        if entry.message:
            add(entry.message, entry.is_unprompted)
        if entry.fill:
            meter.note_fill(entry.fill)
        if entry.total:
            meter.note_total(entry.total)
        if entry.compaction:
            meter.note_compaction(entry.compaction)
        if entry.plan is not None:
            note_context.function(core, session=session, plan=entry.plan)
    if ending == "answered" and (conversation.owes_reply or told < conversation.length):
        add(Message("assistant"))
    elif ending == "unfinished" and not conversation.owes_reply:
        add(Message("user", GO_ON, sender="runtime"))
    core.emit(e.Advanced(known.id, position, told))
    if ending:
        core.emit(e.TurnEnded(known.id))
    return _describe(core, known)


@operation("acp.await_steering", has_text=False)
async def await_steering(core: Core, *, session: SessionName) -> None:
    """Wait until a session has mail that should not wait for the end of its agent's turn."""

    def is_steered(_: Conversation) -> bool:
        return any(sent.lane == "steer" for sent in core.service(Mailboxes).queued(session))

    await core.service(Conversations).until(session, is_steered)


@operation("acp.brief", repeatable=True)
def write_brief(core: Core, *, session: SessionName, hidden: Hidden = None) -> str:
    """The brief for an agent that takes up a session of which it remembers nothing."""
    prepare_card(core, session)
    window = core.service(Handoffs).window(session)
    conversation = core.service(Conversations).peek(session)
    return brief.write(core, conversation, f"Brief for {session}: the work so far", "", window)
