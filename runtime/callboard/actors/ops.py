from typing import Annotated

from pydantic import Field

from callboard.actors.info import ActorInfo
from callboard.actors.service import Trees
from callboard.kernel.core import Core
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.sessions.state import Run


@method("Runtime.actors")
@operation("actor.list", reads=True)
async def list_actors(core: Core) -> list[ActorInfo]:
    """The live actors of the owner and of every attached run, each before its children.

    It waits up to 2 s for a stopped process, and then lists only that process's `runtime`, with
    `answering` false.
    """
    return await core.service(Trees).gather()


@operation("run.actors", has_text=False)
async def offer_actors(
    core: Core, *, run: Name, actors: Annotated[list[ActorInfo], Field(min_length=1)]
) -> None:
    """Give the owner an attached run's actors. The reply comes when they are wanted again."""
    await core.service(Trees).listen(core.entities.get(Run, run).id, actors)
