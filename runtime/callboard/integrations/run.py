"""One run of an agent whose loop is a workflow's own code.

1. Each method is one recorded call of the workflow, keyed by the run, the turn and the call's id.
2. A message and its usage join the transcript in the commit that records their step. So a replay
   has nothing to add, and touches the session only from its first call that has no record.
3. A turn's news is read from the transcript, so its record may wait for the next commit. If that
   never comes, the same news is read again.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import orjson
from attrs import astuple, evolve

from callboard.agents.calls import ToolCalls
from callboard.agents.conversations.transcript import UNKNOWN
from callboard.agents.conversations.values import Image, Message, Prices, ToolCall, Usage
from callboard.client.hosts.future import Future
from callboard.integrations import news
from callboard.integrations.news import Bookmark
from callboard.integrations.news import Turn as Turn
from callboard.integrations.options import Options
from callboard.integrations.places import execution_here, places_of
from callboard.integrations.recorder import Recorder, end_request, save, shown, waiting
from callboard.integrations.seat import Request, Seat
from callboard.integrations.stopping import until_stopped
from callboard.kernel import api_keys, values
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.text import encodable
from callboard.workflows.definition import OutcomeUnknownError
from callboard.workflows.events import Kind
from callboard.workflows.host import signatures, steps
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution, Work

T = TypeVar("T")
Function = Callable[[], Awaitable[T]] | Callable[[], T]

_NO_PROMPT = "Go on."
_NO_RESULT = "(The program gave no result for this call.)"
_REPEATABLE, _ONCE = steps.Limits(False, 0, 0, None), steps.Limits(True, 0, 0, None)


class AgentRun:
    """Gives a loop in a workflow recovery, Callboard's tools, free waits, handoff and a session.

    Use it with `async with`. A replay must make the same calls again, and each returns its record.

    Even with `parks`, the workflow stays in memory while the agent has a live subagent, and once a
    handoff has been put to a person.

    Args:
        name: The agent's. With the prompt, it tells this run from the workflow's others.
        prompt: What the agent is asked.
        options: Callboard's tools, their policy, and the session.
        conversation: A workflow's runs that have the same one share a session, in turn.
        earlier: The history before the prompt, for the transcript of a new session.
        model: The model's name, for people.
        window: The most tokens in its context, by which handoff is judged.
        prices: For the session's account.
        summarise: Writes the narrative of a brief. It takes a system prompt, a text and a limit
            on output tokens, makes one model call, and returns the reply and its `Usage`.
        parks: Let the workflow leave memory while the agent sleeps. It wakes by a replay, so the
            loop must not rely on what its steps changed in memory. A named session is never given
            up, as another agent could take it.

    Raises:
        InvalidInputError: The name or the prompt is not text.
    """

    session: str
    """The name of the session that it works in, once it is open."""

    def __init__(
        self,
        name: str,
        prompt: str,
        options: Options | None = None,
        *,
        conversation: str | None = None,
        earlier: Sequence[Message] = (),
        model: str = "model",
        window: int | None = None,
        prices: Prices | None = None,
        summarise: Callable[[str, str, int], Any] | None = None,
        parks: bool = False,
    ) -> None:
        if not (isinstance(name, str) and name and isinstance(prompt, str)):
            raise InvalidInputError("An AgentRun takes a name and a prompt, both as text.")
        self._name, self._conversation = shown(name), conversation
        self._options = options or Options()
        prompt = encodable(prompt[: news.MOST_CHARS])
        prompt = prompt if prompt.strip() else _NO_PROMPT
        history, parks = news.fitting(earlier), parks and self._options.session is None
        self._request = Request(prompt, history, model, window, prices, summarise, parks)
        self._opened: Recorder | None = None
        self._bookmark, self._turn = Bookmark(), 0
        self._echoes = [*(each.text for each in news.since_last_reply(earlier)), prompt]
        self._has_answered = False
        self._last_of_ours: Future[None] | None = None
        self._open_calls: dict[str | None, str] = {}
        """The names of the tools whose calls have no result in the transcript, by id."""
        for each in earlier:
            self._note(each)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def open(self) -> None:
        """Choose its session, as a step of the workflow that is running this code.

        Raises:
            CallboardError: There is none.
        """
        execution, named = execution_here(), self._options.session
        places = places_of(execution)

        async def work(call: Call) -> str:
            token = execution.token(call)
            given = named() if callable(named) else named
            return values.dump(
                [given or places.choose(self._name, self._conversation, token), token]
            )

        places.expect()
        signature = signatures.of_call("agent", self._name, self._request.prompt)
        outcome = await execution.perform("agent", self._name, signature, work)
        self.session, self._token = values.load(outcome.result or "")
        self._enter(execution)

    def _enter(self, execution: Execution) -> None:
        places_of(execution).enter(self.session, self._conversation)
        seat = partial(
            Seat,
            execution.host.client,
            self.session,
            self._options,
            self._request,
            self._token,
            execution.job,
        )
        self._opened = Recorder(execution, f"{self._name}-{self._token[-8:]}", self.session, seat)

    def progress(self) -> list[Any]:
        """How far it has come, as plain JSON, for a loop that saves checkpoints of its own."""
        bookmark, calls = list(astuple(self._bookmark)), dict(self._open_calls)
        return [self.session, self._token, self._turn, bookmark, calls, self._has_answered]

    def go_on(self, progress: list[Any]) -> None:
        """In place of `open`, for a loop whose replay skips to a checkpoint.

        Args:
            progress: As `progress()` gave it in this workflow, just after `call_model` or `finish`.
        """
        self.session, self._token, self._turn, bookmark, calls, self._has_answered = progress
        self._bookmark, self._open_calls, self._echoes = Bookmark(*bookmark), dict(calls), []
        self._enter(execution_here())

    async def aclose(self) -> None:
        """Give its session up. Its jobs go on, and an unfinished request stays open."""
        recorder, self._opened = self._opened, None
        if recorder:
            places_of(recorder.execution).leave(self.session)
            await recorder.aclose()

    # Turns

    async def next_turn(self, *said: Message, too_long: bool = False) -> Turn:
        """Before each model call. It sleeps if a tool has begun a wait, and may hand off.

        Args:
            said: What the loop itself has added since the last call: user messages other than the
                prompt and the news, and tools' results. Those that are saved already are skipped.
            too_long: The provider has just refused the prompt for its length.

        Raises:
            AgentInterruptedError: Someone has interrupted the agent.
            BudgetError: A budget of tokens is used up.
            StuckError: The agent keeps repeating a call that fails, and nobody is watching.
            ContextTooLongError: Not even a brief is short enough.
        """
        await self._say(said)
        return await self._next(too_long=too_long, finishing=False) or Turn()

    async def finish(self, answer: str, *said: Message, last: bool = False) -> Turn | None:
        """When the loop would end. It sleeps while the agent has a wait or a subagent.

        Returns None if the run is over, and otherwise a turn with which to go on. It raises as
        `next_turn` does.

        Args:
            answer: The final answer, for a transcript that does not end with it.
            said: As for `next_turn`.
            last: The loop cannot go on, so end the request whatever is open or unread.
        """
        await self._say(said, answer=answer, ends=last)
        turn = None if last else await self._next(too_long=False, finishing=True)
        return turn if turn and turn.news else None

    async def _say(
        self, said: Sequence[Message], *, answer: str | None = None, ends: bool = False
    ) -> None:
        results = news.fitting([each for each in said if each.role == "tool"], self._open_calls)
        missing = self._open_calls.keys() - {each.call_id for each in results}
        messages = [
            *results,
            *(Message("tool", _NO_RESULT, call_id=id) for id in self._open_calls if id in missing),
            *(news.bounded(replace(m, sender=news.LOOP)) for m in said if m.role == "user"),
        ]
        if answer is not None and (messages or not self._has_answered):
            messages.append(news.bounded(Message("assistant", answer)))

        async def work(call: Call) -> str:
            seat = await self._recorder.seated()
            for message in messages:  # One that is refused must not cost the others.
                save(call, seat, message)
            if ends:
                end_request(call, seat)
            return "null"

        if messages or ends:
            await self._perform("call", "record", "record", work)
        for message in messages:
            self._note(message)

    async def _next(self, *, too_long: bool, finishing: bool) -> Turn | None:
        async def work(call: Call) -> str:
            given = await self._recorder.next_turn(call, too_long=too_long)
            call.may_be_lost = not finishing
            if given is None:
                return "null"
            bookmark = evolve(self._bookmark)
            turn = bookmark.advance(given.messages, given.card, self._echoes)
            told = [[each.text, each.sender, _images(each)] for each in turn.news]
            return values.dump([list(astuple(bookmark)), turn.replaces, told])

        stored = await self._perform("call", "next turn", "next", work)
        self._turn, self._echoes = self._turn + 1, []
        if stored is None:
            return None
        bookmark, replaces, told = stored
        self._bookmark = Bookmark(*bookmark)
        messages = [Message("user", t, sender=by, images=_loaded(images)) for t, by, images in told]
        self._has_answered &= not messages
        return Turn(messages, replaces)

    # Steps

    async def call_model(self, function: Function[tuple[T, Message, Usage | None]]) -> T:
        """Make a model call as a step. Its reply and its usage are saved when this returns.

        Args:
            function: Returns three things: the value to store and return, which should hold only
                the new reply; that reply for the transcript; and the call's usage.

        Raises:
            Exception: Whatever the function raised, rebuilt from its record.
            AgentInterruptedError: Someone has interrupted the agent.
        """

        async def work(call: Call) -> str:
            seat = await self._recorder.seated()
            if not (done := await self._recorder.attempt(call, seat, function, _REPEATABLE)):
                raise seat.error or AssertionError
            value, reply, usage = done[0]
            ids = {each.id: each.name for each in reply.calls if each.id}
            stored = api_keys.redact(values.dump([value, ids]))
            save(call, seat, reply, usage)
            return stored

        value, ids = await self._perform("step", "model", "model", work)
        self._open_calls, self._has_answered = ids, not ids
        return value  # type: ignore[no-any-return]

    async def call_tool(
        self,
        call_id: str,
        name: str,
        function: Function[tuple[T, str | Message | None]],
        *,
        repeatable: bool | None = None,
    ) -> T:
        """Run one of the loop's own tools as a step. Its result is saved when this returns.

        Args:
            call_id: As the model gave it.
            name: The tool's.
            function: Returns two things: the value to store and return, and the result for the
                transcript, or None if the call is put off.
            repeatable: Whether it may run again after being cut off. By default, the options say.

        Raises:
            Exception: Whatever the function raised, rebuilt from its record.
            OutcomeUnknownError: It was cut off. Give the model this error's text as the result.
            AgentInterruptedError: Someone has interrupted the agent.
        """
        may_repeat = name in self._options.repeatable if repeatable is None else repeatable

        async def work(call: Call) -> str:
            seat, limits = await self._recorder.seated(), _REPEATABLE if may_repeat else _ONCE
            attempt = partial(self._recorder.attempt, call, seat, function, limits)
            if not (done := not call.begun and await attempt()):
                save(call, seat, Message("tool", UNKNOWN, call_id=call_id, is_error=True))
                raise OutcomeUnknownError(UNKNOWN)
            value, result = done[0]
            stored = api_keys.redact(values.dump([value, result is not None]))
            if result is not None:
                result = Message("tool", result) if isinstance(result, str) else result
                save(call, seat, replace(result, call_id=call_id))
            return stored

        try:
            value, is_answered = await self._perform("step", name, f"tool {call_id}", work)
        except OutcomeUnknownError:
            self._open_calls.pop(call_id, None)
            raise
        if is_answered:
            self._open_calls.pop(call_id, None)
        return value  # type: ignore[no-any-return]

    def spend(self, usage: Usage) -> None:
        """In the function of `call_tool`: count the model calls that the tool has made itself.

        They are saved with its step, even if that fails, and count against budgets.

        Args:
            usage: Their tokens.
        """
        self._recorder.spent.append(usage)

    async def call(self, call_id: str, name: str, arguments: Mapping[str, Any] | str) -> Message:
        """Run one of Callboard's tools under the policy, and return its result for the model.

        The result is saved when this returns. A mistake, a refusal or an unknown outcome is in it.
        Calls run one at a time, in the order in which they are made.

        Args:
            call_id: As the model gave it.
            name: The tool's.
            arguments: A dict, or the model's JSON.

        Raises:
            AgentInterruptedError: Someone has interrupted the agent.
        """
        execution, before, done = self._recorder.execution, self._last_of_ours, Future[None]()
        text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
        self._last_of_ours = done

        async def work(call: Call) -> str:
            if before and not before.done:
                await execution.loop.wait(before)
            seat = await self._recorder.seated()
            if not call.begun:
                await execution.begin(call, wait=True)
            calls = ToolCalls(seat.context, (execution.token(call), 0), resuming=bool(call.begun))
            others = (tool for id, tool in list(self._open_calls.items()) if id != call_id)
            is_last = not any(map(self._options.has, others))
            made, held = ToolCall(call_id, name, text), partial(waiting, execution, call)
            run = partial(calls.run_one, made, held, is_last=is_last)
            ran = await until_stopped(seat.stops, partial(execution.on_trio, call, run))
            result = ran[0] if ran else Message("tool", UNKNOWN, call_id=call_id, is_error=True)
            save(call, seat, result)
            return values.dump([result.text, result.is_error, _images(result)])

        try:
            said, is_error, images = await self._perform("step", name, f"tool {call_id}", work)
            self._open_calls.pop(call_id, None)
        finally:
            done.set()
        return Message("tool", said, call_id=call_id, is_error=is_error, images=_loaded(images))

    async def step(self, name: str, function: Function[T]) -> T:
        """As `flow.step`, for other work of the loop. It is known by its turn, `name` and count.

        Args:
            name: Tells it from the turn's other steps.
            function: It takes no arguments, and runs again if it is cut off.
        """

        async def work(call: Call) -> str:
            return values.dump(
                await steps.run(self._recorder.execution, function, _REPEATABLE, call)
            )

        result: T = await self._perform("step", name, f"step {name}", work)
        return result

    @property
    def _recorder(self) -> Recorder:
        if self._opened is None:
            raise CallboardError(f"The run of {self._name} is not open. Use it with `async with`.")
        return self._opened

    async def _perform(self, kind: Kind, name: str, part: str, work: Work) -> Any:
        return await self._recorder.perform(kind, name, self._turn, part, work)

    def _note(self, message: Message) -> None:
        if message.role == "tool":
            self._open_calls.pop(message.call_id, None)
        else:
            self._open_calls = {each.id: each.name for each in message.calls if each.id}
        self._has_answered = message.role == "assistant" and not message.calls


def _images(message: Message) -> list[list[str]]:
    return [[each.media_type, each.data] for each in message.images]


def _loaded(images: list[Any]) -> tuple[Image, ...]:
    return tuple(Image(*each) for each in images)
