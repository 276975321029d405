"""Which session each run of a workflow works in, and what a replay knows that run by."""

import re
import threading
from typing import cast
from weakref import WeakKeyDictionary

from callboard.kernel.errors import CallboardError
from callboard.workflows.children import agents_session
from callboard.workflows.definition import current_flow
from callboard.workflows.handles.flow import Flow
from callboard.workflows.host.execution import Execution

_NOT_IN_A_NAME = re.compile(r"[^\w.-]+")


class Places:
    """Those of one hold of a workflow. A replay fills it again, from the runs' records."""

    def __init__(self, top: str) -> None:
        self._top, self._lock = top, threading.Lock()
        self._asked = 0
        self._of_conversation: dict[str | None, str] = {}
        self._in_use: set[str] = set()

    def expect(self) -> None:
        """A run is about to ask for its record. One with none chooses only after all that have."""
        with self._lock:
            self._asked += 1

    def choose(self, name: str, conversation: str | None, token: str) -> str:
        with self._lock:
            session = self._of_conversation.get(conversation)
            if session is None or session in self._in_use:
                session = f"{self._top}/{_NOT_IN_A_NAME.sub('-', name)[:100]}"
                session += f"-{token[-8:]}" if self._asked > 1 else ""
            self._in_use.add(session)
            return session

    def enter(self, session: str, conversation: str | None) -> None:
        with self._lock:
            self._in_use.add(session)
            if conversation is not None:
                self._of_conversation[conversation] = session

    def leave(self, session: str) -> None:
        with self._lock:
            self._in_use.discard(session)


_places: WeakKeyDictionary[Execution, Places] = WeakKeyDictionary()


def places_of(execution: Execution) -> Places:
    return _places.setdefault(execution, Places(agents_session(execution.job, execution.session)))


def async_flow() -> Flow:
    """With its async methods, even in a plain `def`, where they block and never suspend."""
    if (flow := current_flow()) is None:
        raise CallboardError(
            "An AgentRun works only in a function marked @callboard.workflow, and not inside one "
            "of its steps."
        )
    return flow if isinstance(flow, Flow) else cast(Flow, flow._twin)


def execution_here() -> Execution:
    return async_flow()._client.execution


def is_plain(execution: Execution) -> bool:
    """Whether its workflow is a plain `def`."""
    return execution.loop is execution.host.threads_loop
