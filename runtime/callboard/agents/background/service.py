"""Keeps a host running for each background subagent that has a request.

1. A host is a command job, so it outlives the terminal and the owner. As an attached program, it
   starts a daemon when the owner dies.
2. Models take their keys and addresses from the environment. So subagents share a host only if
   they were started with the same one, and none runs in the owner's process.
3. A host leaves when it is idle. Whenever one ends with requests still open, another starts, and
   those go on from their transcripts. Three quick deaths in a row fail them.
"""

from collections import Counter
from typing import Annotated, Literal

import trio
from attrs import evolve

from callboard.agents.background.events import BackgroundClosed, BackgroundOpened, Recipe
from callboard.agents.background.state import Background
from callboard.agents.conversations.events import Requested, Stopped
from callboard.agents.conversations.excerpts import excerpt_of
from callboard.agents.conversations.news import how_it_ended
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.jobs.commands.ops import command_maker
from callboard.jobs.commands.options import Inheritance, LocalSetup
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import Command, JobQueued, Terms
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.feature import Service
from callboard.kernel.operations import Default
from callboard.sessions.events import LineageCancelled
from callboard.sessions.ops import open_session

HOSTS = "(background)"
"""The session whose jobs they are."""
_MOST_DEATHS, _QUICK_S = 3, 60.0


class Detached(Inheritance, total=False):
    """What a subagent needs to run with no process of its parent's.

    Args:
        recipe: Run it in the background as this agent, with the caller's environment.
    """

    recipe: Annotated[Recipe | None, Default(None)]


class Backgrounds(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.live = {each.spec.lineage: each for each in core.entities.live(Background)}
        self.requested = trio.lowlevel.ParkingLot()
        """Where hosts wait for more work."""
        self._hosts: dict[str, str] = {}
        """The live job for each environment."""
        self._deaths = Counter[str]()
        self._conversations = core.service(Conversations)
        self._conversations.in_background = self.live
        core.service(PrivateFiles).in_use.append(self._environments)
        core.subscribe(Requested, self._on_request)
        core.subscribe(Stopped, lambda event: self.review(self._lineage_of(event.id)))
        core.subscribe(LineageCancelled, self._on_cancel)

    def recover(self) -> None:
        for job in self.core.service(Jobs).live.values() if self.live else ():
            if job.spec.lineage == HOSTS and job.spec.command:
                self._follow(job.id, job.spec.command)
        for environment in set(self._environments()):
            self._host(environment)

    def _environments(self) -> list[str]:
        return [each.spec.command.env for each in self.live.values()]

    def _lineage_of(self, conversation: str) -> str:
        return self.core.entities.get(Conversation, conversation).lineage

    def at_work(self, environment: str) -> list[Conversation]:
        own = (name for name, each in self.live.items() if each.spec.command.env == environment)
        return [agent for agent in map(self._conversations.peek, own) if agent.job]

    # Opening and closing

    def command_for(self, recipe: Recipe, given: Detached) -> Command:
        """It may refuse, so call it before the step's first event."""
        if (store := self.core.store.path) is None:
            raise InvalidInputError("Another process cannot reach a store in memory. Use a folder.")
        setup = LocalSetup(
            inherited=given["inherited"],
            umask=given["umask"],
            resources=given["resources"],
            env={},
            shell=None,
            pipefail=False,
        )
        # A daemon that it starts must outlive it.
        make = command_maker(self.core, setup, str(store.parent), keep_children=True)
        return make([recipe.python, "-P", "-m", "callboard.agents.background.host"])

    def open(self, lineage: str, recipe: Recipe, command: Command, *, member: bool) -> None:
        id = self.core.entities.new_id(Background)
        self.live[lineage] = self.core.emit(BackgroundOpened(id, lineage, recipe, command, member))

    def review(self, lineage: str) -> None:
        """Close it if it can get no more work, so that its keys leave the disk."""
        if (background := self.live.get(lineage)) is None:
            return
        agent = self._conversations.peek(lineage)
        has_left = background.spec.member and not self._conversations.teammates.peers(lineage)
        if not agent.job and (has_left or not (agent.commission and agent.commission.continuable)):
            self._close(lineage)

    def _close(self, lineage: str) -> None:
        self.core.emit(BackgroundClosed(self.live.pop(lineage).id))
        self.core.service(PrivateFiles).review()

    def _on_cancel(self, event: LineageCancelled) -> None:
        below = (name for name in self.live if name.startswith(f"{event.name}/"))
        for lineage in [name for name in below if not self.live[name].spec.member]:
            self._close(lineage)

    # Hosts

    def _on_request(self, event: Requested) -> None:
        if self.live and (background := self.live.get(self._lineage_of(event.id))):
            self._host(background.spec.command.env)
            self.core.after_commit(self.requested.unpark_all)

    def _host(self, environment: str) -> None:
        store = self.core.store
        if environment in self._hosts or store.read_only or not store.path:
            return
        if waiting := self.at_work(environment):
            open_session.function(self.core, session=HOSTS)
            id, saved = self.core.entities.new_id(Job), self.live[waiting[0].lineage].spec.command
            argv = (*saved.argv, str(store.path), id)
            command = evolve(saved, argv=argv, cwd=str(store.path.parent))
            label = "host of background agents"
            queued = JobQueued(id, HOSTS, Terms(detached=True), label=label, command=command)
            self._follow(id, command)
            self.core.service(Jobs).admit([self.core.emit(queued)])

    def _follow(self, id: str, command: Command) -> None:
        self._hosts[command.env] = id
        self.core.watch(id, self._on_host)

    def _on_host(self, id: str) -> None:
        job = self.core.entities.get(Job, id)
        (environment,) = job.files
        if job.ending is None or self._hosts.get(environment) != id:
            return
        self.core.unwatch(id, self._on_host)
        del self._hosts[environment]
        is_quick = self.core.now - (job.started_at or job.queued_at) < _QUICK_S
        deaths = self._deaths.pop(environment, 0) + 1
        if job.status == "cancelled":
            self._stop_all(environment, "interrupted", f"its host, {id}, was cancelled")
        elif job.status != "succeeded" and is_quick and deaths < _MOST_DEATHS:
            self._deaths[environment] = deaths
        elif job.status != "succeeded" and is_quick:
            why = f"its host has died {deaths} times, last as {id} ({how_it_ended(job.ending)})"
            tail = excerpt_of(self.core, job).within(500)
            self._stop_all(environment, "failed", f"{why}\n{tail}".rstrip())
        self._host(environment)

    def _stop_all(self, environment: str, how: Literal["interrupted", "failed"], why: str) -> None:
        for agent in self.at_work(environment):
            self._conversations.stop(agent, Stopped(agent.id, how, why))
