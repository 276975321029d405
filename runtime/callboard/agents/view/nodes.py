"""An agent as one line, and the addresses in its transcript."""

from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.text import LABEL_CHARS, shorten
from callboard.page.nodes import Node


def transcript_address(name: str, session: str, position: int | None = None) -> str:
    """It names the session, so that it leads to the same place after any handoff."""
    return f"agent:{name}//{session}" + ("" if position is None else f"/{position}")


def conversation_of(core: Core, name: str) -> Conversation | None:
    """None for a session that has only used tools or been given a budget."""
    found = core.service(Conversations).find(name)
    spoke = found and (found.length or found.request or found.stopped or found.commission)
    return found if spoke else None


def session_address(core: Core, name: str) -> str:
    """Its agent's view, if it has an agent."""
    return f"{'agent' if conversation_of(core, name) else 'session'}:{name}"


def agent_of(core: Core, job: Job) -> str | None:
    """The subagent that a job stands for. `ask_each` runs one in a function, named for the job."""
    if job.spec.agent or not job.is_hosted:
        return job.spec.agent
    found = core.service(Conversations).find(f"{job.spec.lineage}/{job.id}")
    return found.lineage if found and found.commission else None


def agent_node(core: Core, conversation: Conversation, work: str, jobs: str, wait: str) -> Node:
    status, doing = activity(core, conversation)
    said = [doing, "" if status == "waiting" else wait, jobs and f"jobs: {jobs}"]
    return Node(
        f"agent:{conversation.lineage}",
        conversation.lineage,
        work if status in ("idle", "finished") and work != "idle" else status,
        shorten("; ".join(filter(None, said)), 2 * LABEL_CHARS),
        conversation.changed_at,
    )
