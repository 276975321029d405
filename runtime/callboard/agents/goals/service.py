"""Begins another round whenever a loop would finish with its goal still active."""

from callboard.agents.conversations import transcript
from callboard.agents.conversations.excerpts import quoted
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.goals.events import GoalMoved, RoundBegun
from callboard.agents.goals.state import MAX_STALLS, Goal
from callboard.kernel.core import Core
from callboard.kernel.feature import Service, Sweep
from callboard.sessions.events import LineageCancelled
from callboard.sessions.state import is_within
from callboard.waits.plan import hash_of


class Goals(Service):
    card_in_brief = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.live = {goal.lineage: goal for goal in core.entities.live(Goal)}
        core.service(Conversations).goals = self
        core.subscribe(LineageCancelled, self._on_cancel)

    def current(self, lineage: str) -> Goal | None:
        """The unfinished goal, or else the last one."""
        keyed = self.core.entities.keyed
        return self.live.get(lineage) or keyed(Goal, lineage, [lineage]).get(lineage)

    def move(self, goal: Goal, moved: GoalMoved) -> None:
        if moved.status == "complete":
            del self.live[goal.lineage]
        self.core.emit(moved)

    def binds_the_next(self, goal: Goal) -> bool:
        """Whether its agent completed it in the present request, so that its rounds carry over."""
        agent = self.core.service(Conversations).peek(goal.lineage)
        return agent.request is not None and goal.completed_seq > agent.begun_seq

    def protect(self, sweep: Sweep) -> None:
        for goal in self.core.entities.scan(Goal, self.core.journal.select(Goal.kind)):
            if goal.id in sweep.doomed and self.binds_the_next(goal):
                sweep.doomed.discard(goal.id)

    def is_active(self, lineage: str) -> bool:
        return lineage in self.live and self.live[lineage].status == "active"

    def next_round(self, conversation: Conversation) -> str | None:
        if not self.is_active(conversation.lineage):
            return None
        goal = self.live[conversation.lineage]
        digest, stalled = self._judge(goal, conversation)
        if stalled and goal.stalls + 1 >= MAX_STALLS:
            reason = f"{MAX_STALLS} rounds in a row made no progress"
        elif goal.rounds >= goal.max_rounds:
            reason = f"it has used all its {goal.max_rounds} rounds"
        else:
            at = (conversation.session, conversation.length)
            self.core.emit(RoundBegun(goal.id, *at, digest, stalled))
            return (
                f"Round {goal.rounds} of at most {goal.max_rounds}. This goal is still active:\n"
                f"{quoted(goal.objective)}\n"
                "Go on with it. When it is met, or you cannot go on, say so with the goal tool."
            )
        self.move(goal, GoalMoved(goal.id, "blocked", reason, "runtime"))
        return None

    def _judge(self, goal: Goal, conversation: Conversation) -> tuple[str | None, bool]:
        """A round has stalled if it called no tool, or did and heard just what the last one did."""
        if goal.round is None or goal.round.session != conversation.session:
            return None, False
        digest, worked = "", False
        about_goal: set[str] = set()  # Their results count the rounds, so they always differ.
        for each in transcript.read_on(self.core, conversation, goal.round.position + 1):
            if (message := each.added.message).role == "assistant":
                about_goal = {call.id for call in message.calls if call.name == "goal"}
                if calls := [(c.name, c.arguments) for c in message.calls if c.name != "goal"]:
                    digest, worked = hash_of([digest, calls]), True
            elif message.call_id not in about_goal:
                digest = hash_of([digest, message.text])
        return digest, not worked or digest == goal.round.digest

    def _on_cancel(self, event: LineageCancelled) -> None:
        for goal in self.live.values():
            if goal.status == "active" and is_within(goal.lineage, event.name):
                self.move(
                    goal, GoalMoved(goal.id, "paused", "its session was cancelled", "runtime")
                )

    def card(self, lineage: str) -> list[str]:
        if (goal := self.live.get(lineage)) is None:
            return []
        author = "a person" if goal.set_by == "person" else "you"
        state = f"{goal.status}: {' '.join(goal.reason.split())}" if goal.reason else goal.status
        return [f"Goal, set by {author} ({state}): {' '.join(goal.objective.split())}"]
