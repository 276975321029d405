# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from callboard.agents.approvals.handles import Approves
from callboard.agents.goals.handles import HasAGoal
from callboard.agents.handles import HasAnAgent
from callboard.handoff.handles import HasAContext
from callboard.jobs.handles.fan_out import FansOut
from callboard.jobs.handles.finding import FindsJobs, HasJobs
from callboard.learning.handles import Learns
from callboard.schedules.handles import FindsSchedules, HasSchedules
from callboard.teams.handles import FindsTeams
from callboard.waits.handles import FindsWaits, HasWaits
from callboard.workflows.handles.starts import StartsWorkflows
from callboard.writeback.handles import WritesBack

if TYPE_CHECKING:
    from callboard.actors.info import ActorInfo
    from callboard.agents.accounts.ops import UsageLimit
    from callboard.agents.approvals.ops import ApprovalInfo
    from callboard.agents.conversations.ops import AgentInfo
    from callboard.agents.conversations.values import Message, Usage
    from callboard.agents.goals.events import GoalStatus
    from callboard.agents.goals.ops import GoalInfo
    from callboard.agents.todos.values import Board
    from callboard.client.client import Client
    from callboard.client.feed.snapshot import Snapshot
    from callboard.handoff.events import Choice
    from callboard.handoff.ops import ChainInfo
    from callboard.handoff.service import Health
    from callboard.jobs.groups.ops import GroupInfo
    from callboard.jobs.pools.ops import PoolInfo
    from callboard.schedules.ops import ScheduleInfo
    from callboard.sessions.ops import SessionInfo
    from callboard.tasks.handles import Task
    from callboard.tasks.values import LibraryInfo, TaskInfo
    from callboard.teams.handles import Team
    from callboard.teams.info import TeamInfo
    from callboard.waits.ops import Outcome
    from callboard.writeback.values import Receipt


class GeneratedRuntime(Approves, FindsJobs, FindsSchedules, FindsTeams, FindsWaits):
    _client: Client
    _session: None

    async def actors(self) -> list[ActorInfo]:
        """The live actors of the owner and of every attached run, each before its children.

        It waits up to 2 s for a stopped process, and then lists only that process's `runtime`,
        with `answering` false.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.actors.ops import list_actors

        return await self._client.call(list_actors())

    async def usage_limits(self) -> list[UsageLimit]:
        """The accounts that are at their usage limits.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.agents.accounts.ops import list_limits

        return await self._client.call(list_limits())

    async def lift_usage_limit(self, account: str) -> list[str]:
        """End a usage limit before its time, and return the sessions that it had paused, which go
        on.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            account: Its name, such as `acp:claude`.

        Raises:
            NotFoundError: It is not at its limit.
            InvalidInputError: An argument is not valid.
        """
        from callboard.agents.accounts.ops import lift_limit

        return await self._client.call(lift_limit(account=account))

    async def goals(self) -> list[GoalInfo]:
        """Every goal that is not complete.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.agents.goals.ops import list_goals

        return await self._client.call(list_goals(session=self._session))

    async def snapshot(self, *, limit: int = 200) -> Snapshot:
        """The store as of one `seq`, with at most `limit` of each kind of thing.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            limit: How many of each kind. Live things come before the newest.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.client.feed.snapshot import get_snapshot

        return await self._client.call(get_snapshot(limit=limit))

    async def pool(
        self,
        name: str,
        size: int | None = None,
        *,
        rate: int | None = None,
        per: float | None = None,
        clear_rate: bool = False,
    ) -> PoolInfo:
        """Create or change a limit that jobs of any session share. What you leave out stays as it
        is.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: What those jobs give as their `pool`.
            size: How many may run at once. Shrinking stops no job, and 0 holds every new one back.
            rate: How many may start in any `per` seconds, counting retries, and across restarts.
            per: The seconds to which `rate` applies. At first it is 60.
            clear_rate: Take the rate away.

        Raises:
            InvalidInputError: A new pool has neither a size nor a rate, or `per` has no rate.
        """
        from callboard.jobs.pools.ops import set_pool

        return await self._client.call(
            set_pool(name=name, size=size, rate=rate, per=per, clear_rate=clear_rate)
        )

    async def pools(self) -> list[PoolInfo]:
        """Every pool, by name.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.jobs.pools.ops import list_pools

        return await self._client.call(list_pools())

    async def schedules(self) -> list[ScheduleInfo]:
        """Every schedule that is active or paused.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.schedules.ops import list_schedules

        return await self._client.call(list_schedules(session=self._session))

    async def sessions(self) -> list[SessionInfo]:
        """Every lineage, each before its children.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.sessions.ops import list_sessions

        return await self._client.call(list_sessions())

    async def configure_tasks(
        self,
        *,
        library: str | os.PathLike[str] | None = None,
        workspaces: str | os.PathLike[str] | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set where the store's tasks and new workspaces go, and how long a lock lasts.

        What is not given stays as it is. The reply has all three settings.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            library: The folder of tasks. Stores may share one.
            workspaces: Where new workspaces are made. It lies outside the store.
            lock_for: How many seconds a lock lasts.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.keeping import configure_tasks

        return await self._client.call(
            configure_tasks(library=library, workspaces=workspaces, lock_for=lock_for)
        )

    async def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: str | os.PathLike[str] | None = None,
        next: str | None = None,
        items: Iterable[str] | None = None,
        references: Iterable[str | os.PathLike[str]] = (),
    ) -> Task:
        """Make a task, with a first snapshot of its workspace.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name, in any script. A name is used once.
            goal: With how to tell that it is met.
            workspace: An existing folder; by default a new one.
            next: The next step, for someone new.
            items: Items for the checklist.
            references: Paths to keep copies of.

        Raises:
            InvalidInputError: A task already has that name, or an argument is not valid.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.keeping import create_task

        reply = await self._client.call(
            create_task(
                task=name,
                goal=goal,
                session=self._session,
                workspace=workspace,
                next=next,
                items=items,
                references=references,
            )
        )
        return Task(self._client, reply, self._session)

    async def tasks(self) -> list[TaskInfo]:
        """Every task of the library. One that cannot be read is `damaged`, with its problem.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.keeping import list_tasks

        return await self._client.call(list_tasks())

    async def task(self, name: str) -> Task:
        """Find a task by its name, in any case. It may be `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            name: The task's name, or a part that no other has.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.looking import find_task

        reply = await self._client.call(find_task(task=name))
        return Task(self._client, reply, self._session)

    async def teams(self) -> list[TeamInfo]:
        """Every team that has not been disbanded.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.teams.ops.roster import list_teams

        return await self._client.call(list_teams())


class GeneratedSession(
    HasAGoal,
    HasAnAgent,
    HasAContext,
    FansOut,
    HasJobs,
    Learns,
    HasSchedules,
    HasWaits,
    StartsWorkflows,
    WritesBack,
):
    _client: Client
    _session: str

    async def approvals(self) -> list[ApprovalInfo]:
        """Those pending in this session and below it. `rt.approve` answers one.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.agents.approvals.ops import list_approvals

        return await self._client.call(list_approvals(session=self._session))

    async def interrupt(self) -> bool:
        """Stop what an agent is doing. Its jobs and waits go on. Returns whether it was busy.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        from callboard.agents.conversations.messages import interrupt_agent

        return await self._client.call(interrupt_agent(session=self._session))

    async def agent_info(self) -> AgentInfo:
        """What a session's agent is doing, and what it and its tree have spent.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.agents.conversations.ops import get_agent

        return await self._client.call(get_agent(session=self._session))

    async def card(self) -> str:
        """The context card. When it changes, append it to your history, and leave it there.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.agents.conversations.ops import get_card

        return await self._client.call(get_card(session=self._session))

    async def record(
        self, *messages: Message, usage: Usage | None = None, cost: float | None = None
    ) -> None:
        """For a loop of your own: add to the transcript and the account, which the page shows.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            messages: In order. A tool's result must answer a call that is still open.
            usage: The tokens of the model call that gave them.
            cost: What that call cost.

        Raises:
            CallboardError: An agent is at work in the session, and keeps its own transcript.
            InvalidInputError: An argument is not valid.
        """
        from callboard.agents.conversations.steps import record_messages

        await self._client.call(
            record_messages(messages=messages, session=self._session, usage=usage, cost=cost)
        )

    async def set_goal(self, objective: str, *, max_rounds: int = 50) -> GoalInfo:
        """Give a session its goal. Setting the one that it is still working on changes nothing.

        While the goal is active, an agent that answers is told to go on.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            objective: What is to be achieved.
            max_rounds: How often the agent is told to go on.

        Raises:
            CallboardError: The session has another goal that is not complete.
            InvalidInputError: An argument is not valid.
        """
        from callboard.agents.goals.ops import set_goal

        return await self._client.call(
            set_goal(objective=objective, session=self._session, max_rounds=max_rounds)
        )

    async def update_goal(
        self,
        status: GoalStatus | None = None,
        reason: str = "",
        *,
        objective: str | None = None,
        max_rounds: int | None = None,
    ) -> GoalInfo:
        """Move or edit the unfinished goal, as a person.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            status: `paused`, `blocked` or `complete`; or `active`, to resume it.
            reason: Why.
            objective: The new wording.
            max_rounds: How often the agent is told to go on.

        Raises:
            NotFoundError: The session has no unfinished goal.
            InvalidInputError: It would be blocked with no reason, or resumed with no rounds left.
        """
        from callboard.agents.goals.ops import update_goal

        return await self._client.call(
            update_goal(
                status=status,
                reason=reason,
                session=self._session,
                objective=objective,
                max_rounds=max_rounds,
            )
        )

    async def todos(self) -> Board:
        """The session's todos, archives and pins.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.agents.todos.ops import list_todos

        return await self._client.call(list_todos(session=self._session))

    async def pin(self, text: str, *, remove: bool = False) -> list[str]:
        """Have the model see `text` verbatim on every turn. Returns all the pins.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            text: The rule or the fact. Pinning it twice changes nothing.
            remove: Remove the pin that has exactly this text.

        Raises:
            NotFoundError: The text to remove is not pinned.
            InvalidInputError: The text is blank, or the pins would be too long together.
        """
        from callboard.agents.todos.ops import change_pin

        return await self._client.call(change_pin(text=text, session=self._session, remove=remove))

    async def answer_handoff(self, choice: Choice, proposal: int | None = None) -> None:
        """A person's answer to a proposed handoff.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            choice: `now`, `later`, or `always`, which also stops the asking.
            proposal: As the advice gave it. If given, refuse unless this is still the question.

        Raises:
            StaleError: No handoff is waiting for an answer, or a newer one is.
            InvalidInputError: An argument is not valid.
        """
        from callboard.handoff.deciding import answer_handoff

        return await self._client.call(
            answer_handoff(choice=choice, proposal=proposal, session=self._session)
        )

    async def health(self) -> Health:
        """How full a session's context is, from the usage that has been recorded.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.handoff.ops import get_health

        return await self._client.call(get_health(session=self._session))

    async def chain(self) -> ChainInfo:
        """A lineage's sessions, with its settings and the log of its decisions.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.handoff.ops import get_chain

        return await self._client.call(get_chain(session=self._session))

    async def groups(self, *, last: int = 1000) -> list[GroupInfo]:
        """The newest groups, oldest first.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            last: How many, at most.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.jobs.groups.ops import list_groups

        return await self._client.call(list_groups(session=self._session, limit=last))

    async def schedules(self) -> list[ScheduleInfo]:
        """The active and paused schedules of this session and its descendants.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.schedules.ops import list_schedules

        return await self._client.call(list_schedules(session=self._session))

    async def cancel(self) -> None:
        """End all that a session and its descendants own, and wait until it has ended.

        The session can then be used again. The cancel is saved before the wait begins.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            NotFoundError: There is no such session.
        """
        from callboard.sessions.ops import cancel_session

        return await self._client.call(cancel_session(session=self._session))

    async def configure_tasks(
        self,
        *,
        library: str | os.PathLike[str] | None = None,
        workspaces: str | os.PathLike[str] | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set where the store's tasks and new workspaces go, and how long a lock lasts.

        What is not given stays as it is. The reply has all three settings.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            library: The folder of tasks. Stores may share one.
            workspaces: Where new workspaces are made. It lies outside the store.
            lock_for: How many seconds a lock lasts.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.keeping import configure_tasks

        return await self._client.call(
            configure_tasks(library=library, workspaces=workspaces, lock_for=lock_for)
        )

    async def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: str | os.PathLike[str] | None = None,
        next: str | None = None,
        items: Iterable[str] | None = None,
        references: Iterable[str | os.PathLike[str]] = (),
    ) -> Task:
        """Make a task, with a first snapshot of its workspace.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name, in any script. A name is used once.
            goal: With how to tell that it is met.
            workspace: An existing folder; by default a new one.
            next: The next step, for someone new.
            items: Items for the checklist.
            references: Paths to keep copies of.

        Raises:
            InvalidInputError: A task already has that name, or an argument is not valid.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.keeping import create_task

        reply = await self._client.call(
            create_task(
                task=name,
                goal=goal,
                session=self._session,
                workspace=workspace,
                next=next,
                items=items,
                references=references,
            )
        )
        return Task(self._client, reply, self._session)

    async def tasks(self) -> list[TaskInfo]:
        """Every task of the library. One that cannot be read is `damaged`, with its problem.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.keeping import list_tasks

        return await self._client.call(list_tasks())

    async def task(self, name: str) -> Task:
        """Find a task by its name, in any case. It may be `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            name: The task's name, or a part that no other has.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.looking import find_task

        reply = await self._client.call(find_task(task=name))
        return Task(self._client, reply, self._session)

    async def create_team(
        self,
        name: str,
        *,
        limit: int = 64,
        check: str | None = None,
        check_timeout: float = 3600.0,
        merge: str | os.PathLike[str] | None = None,
    ) -> Team:
        """Make a team with this session as its lead. Its lead may ask again, and gets the same one.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: The team's name.
            limit: How many members it may have, besides the lead.
            check: A shell command that every ticket must pass before it is done.
            check_timeout: Seconds for one ticket's checks, with its merge.
            merge: A folder in a Git repository. Finished tickets are merged there, one at a time,
                into the new branch `TEAM/integration`.

        Raises:
            InvalidInputError: Another session leads a team of that name, or this one has a seat
                elsewhere, or the team exists without that `check` or `merge`.
            CallboardError: Git could not make the branch.
        """
        from callboard.teams.handles import Team
        from callboard.teams.ops.roster import create_team

        reply = await self._client.call(
            create_team(
                team=name,
                session=self._session,
                limit=limit,
                check=check,
                check_timeout=check_timeout,
                merge=merge,
            )
        )
        return Team(self._client, reply.name, self._session)

    async def join(self, team: str, *, name: str | None = None) -> Team:
        """Give this session a seat in a team. Whoever has that seat may ask again.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            team: The team's name.
            name: The member's. By default the one that it has, or else the last part of the
                session's.

        Raises:
            NotFoundError: There is no such team.
            InvalidInputError: The name is taken, or the session has another seat.
            CallboardError: The team is full.
        """
        from callboard.teams.handles import Team
        from callboard.teams.ops.roster import join_team

        reply = await self._client.call(join_team(team=team, session=self._session, name=name))
        return Team(self._client, reply.name, self._session)

    async def waits(self, *, last: int = 1000) -> list[Outcome]:
        """The newest waits, oldest first. A nested wait appears inside its parent.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            last: At most so many.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.waits.ops import list_waits

        return await self._client.call(list_waits(session=self._session, limit=last))

    async def receipt(self, plan: str) -> Receipt:
        """The receipt of a plan that was submitted earlier, as it now stands.

        If the plan is being applied, that is waited for; its approval is not.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            plan: The id in an earlier receipt's `plan`.

        Raises:
            NotFoundError: There is no such plan.
            InvalidInputError: An argument is not valid.
        """
        from callboard.writeback.ops import get_plan

        return await self._client.call(get_plan(plan=plan))
