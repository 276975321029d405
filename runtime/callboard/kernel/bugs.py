"""What an owner remembers of the bugs that have spoiled its cores.

A call that meets a bug fails, and that is the end of it. An actor or an alarm is started again by
the next core, and would meet the same bug for ever. So its step gets a second chance, and is then
barred: refused before its first event, which spoils nothing. Whoever waits for what that step
would have changed is told so. So is whoever waits for an alarm that has used up its restarts.
"""

import logging
import traceback
from collections import deque
from collections.abc import Iterable
from typing import TypeAlias

import trio
from attrs import define

from callboard.kernel import api_keys
from callboard.kernel.entities import Entities
from callboard.kernel.errors import BugError
from callboard.kernel.events import Entity, Event
from callboard.kernel.text import encodable

_StepKey: TypeAlias = tuple[str, str, str]
"""The name of the step's task, and the tag and id of its first event."""

MAX_CRASH_CHARS = 16_000
_MOST_REMEMBERED = 1000
_STORM, _STORM_WITHIN_S = 20, 60


@define
class Report:
    """A crash for the next core to record, since a spoiled one can save nothing."""

    title: str
    traceback: str
    gave_up: bool


class Bugs:
    def __init__(self) -> None:
        self.unrecorded: list[Report] = []
        self.barred: dict[_StepKey, str] = {}
        self.stuck: dict[str, str] = {}
        """The entities that a bug keeps from changing, until another step changes them."""
        self._met_once: deque[_StepKey] = deque(maxlen=_MOST_REMEMBERED)
        self._times: deque[float] = deque(maxlen=_STORM)

    @property
    def is_storm(self) -> bool:
        """Barring has not helped, so pending calls fail and do not wait for a core that lasts."""
        times = self._times
        return len(times) == _STORM and times[0] > trio.current_time() - _STORM_WITHIN_S

    def met_by_call(self, op: str, error: BaseException) -> None:
        self.unrecorded.append(Report(f"operation {op}", _traceback(error), gave_up=True))

    def met_by_actor(self, error: BaseException, first: Event | None, ids: Iterable[str]) -> None:
        """`first` and `ids` are the first event of the step, and the entities that it changed."""
        title, key = trio.lowlevel.current_task().name, _key(first) if first else None
        again = key in self._met_once
        if not self.is_storm:
            self.unrecorded.append(Report(title, _traceback(error), gave_up=again))
        self._times.append(trio.current_time())
        if key and again:
            self.barred[key] = self.give_up([key[2], *ids], f"twice at {key[1]} of {key[2]}", error)
        elif key:
            self._met_once.append(key)

    def give_up(self, ids: Iterable[str], where: str, error: BaseException) -> str:
        """Mark entities as stuck. Returns why they are."""
        why = f"Callboard hit a bug {where}: {api_keys.redact(repr(error))}"
        logging.getLogger("callboard").error("%s", why)
        self.stuck |= dict.fromkeys(ids, why)
        return why

    def check_step(self, first: Event) -> None:
        if why := self.barred.get(_key(first)):
            raise BugError(f"{why}. It is not tried again until the store is next opened.")

    def check_not_stuck(self, ids: Iterable[str], entities: Entities) -> None:
        if id := self.first_stuck(ids, entities):
            raise BugError(f"{id} cannot go on until the store is next opened. {self.stuck[id]}")

    def first_stuck(self, ids: Iterable[str], entities: Entities) -> str | None:
        """Among these and all that they await, however indirectly."""
        due, seen = [*ids] if self.stuck else [], set[str]()
        while due:
            if (id := due.pop()) in self.stuck:
                return id
            if id not in seen and entities.is_live(id):
                seen.add(id)
                due += entities.get(Entity, id).awaits()
        return None


def storable(text: str) -> str:
    """A crash's title or traceback as the journal may hold it."""
    return encodable(api_keys.redact(text)[-MAX_CRASH_CHARS:])


def _key(first: Event) -> _StepKey:
    return trio.lowlevel.current_task().name, first.tag, first.id


def _traceback(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))
