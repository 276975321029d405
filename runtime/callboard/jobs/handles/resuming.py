"""The script's side of resuming: reuse a broken-off run's jobs only if nothing has changed.

1. A refused start has done nothing, and its run does not decide the old run's fate.
2. Files are looked at only when a start would reuse something, and then in a thread.
3. What changes once this run has started a job is taken for its own work, unless Git tracks it.
"""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import trio
from attrs import frozen

from callboard.jobs.commands import environment
from callboard.jobs.resuming import facts, named, witness
from callboard.jobs.resuming.basis import Basis, Leftovers
from callboard.jobs.resuming.facts import Facts
from callboard.jobs.resuming.ops import TICK_S, BrokenOff, describe_broken_off, discard_runs
from callboard.jobs.resuming.outputs import output_paths
from callboard.jobs.start import Started
from callboard.jobs.statuses import tally
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.operations import Request
from callboard.kernel.scopes import move_on_after_real
from callboard.kernel.text import ago

Resume = Literal["keep", "redo"]

VARIABLE = "CALLBOARD_RESUME"
_NAMED_AT_MOST = 5
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME  # CLOCK_REALTIME_COARSE


class StaleRunError(StaleError):
    """`finding` says what changed, without the advice that only fits a script."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return (
            f"{self.finding} To keep what had finished, set {VARIABLE}=keep or pass "
            f'resume="keep" to open_runtime. To do it all again, set {VARIABLE}=redo or pass '
            'resume="redo".'
        )


def choice(given: object) -> Resume | None:
    """The argument, or else the variable."""
    source = "`resume`"
    if given is None:
        source, given = VARIABLE, os.environ.get(VARIABLE, "").strip().lower() or None
    if given == "keep":
        return "keep"
    if given == "redo":
        return "redo"
    if given is None:
        return None
    raise InvalidInputError(f"{source} is 'keep' or 'redo', not {given!r}.")


@frozen
class Inputs:
    """What a script's keyed start runs: a function on arguments, or else commands."""

    items: Sequence[Any]
    function: Callable[..., Any] | None = None
    cwd: str | None = None
    env: tuple[tuple[str, str | None], ...] = ()

    def paths(self, places: list[int]) -> Iterator[str | None]:
        cwd = self.cwd or os.getcwd()
        items = [self.items[place] for place in places]
        if self.function:
            yield from named.in_values([self.function, *items], cwd)
            yield from named.loaded_modules()
        else:
            yield from named.in_values((value for _, value in self.env), cwd)
            yield from dict.fromkeys(path for each in items for path in named.in_command(each, cwd))


class Resuming:
    """One for each block that has a store on disk. `store` is None if we know only its URL."""

    def __init__(
        self, store: Path | None, resume: Resume | None, *, is_script: bool = True
    ) -> None:
        self.refused = set[str]()
        self._is_script = is_script
        """False for our own command line, whose arguments are in its key or are only options."""
        self._store, self._resume = store, resume
        self._at_work_since = math.inf
        self._watching: ExitStack | None = None
        self._earlier: dict[str, BrokenOff] = {}
        self._searched: dict[tuple[str, str], float] = {}
        self._announced = set[str]()
        self._environment: tuple[object, Facts] = (None, {})

    async def start(
        self,
        request: Request[Started],
        inputs: Inputs | None,
        send: Callable[[Request[Started]], Awaitable[Started]],
        call: Callable[[Request[Any]], Awaitable[Any]],
    ) -> Started:
        if inputs is None or not request.key or request.lasting:
            self._at_work_since = min(self._at_work_since, time.clock_gettime(_FILE_CLOCK))
            return await send(request)
        self._watch(request.run)
        sets, checked = self._facts(inputs), list[str]()
        while True:
            if redo := self._resume == "redo":
                await call(discard_runs(session=request.session, key=request.key, runs=checked))
            basis = Basis(facts=sets, outputs=self._outputs, checked=checked, redo=redo)
            sent_at = time.clock_gettime(_FILE_CLOCK)
            started = await send(request.model_copy(update={"basis": basis}))
            if not started.unchecked:
                self._at_work_since = min(self._at_work_since, sent_at)
                self._announce(checked)
                return started
            for left in () if redo else started.unchecked:
                if left.run not in self._earlier:
                    self._earlier[left.run] = await call(
                        describe_broken_off(run=left.run, since=left.queued_at, asker=request.run)
                    )
                if self._resume is None and _leaves_work(self._earlier[left.run]):
                    await self._check(request.key, inputs, sets, left)
            checked = [*checked, *{left.run for left in started.unchecked}]

    async def close(self, *, finished: bool) -> None:
        if self._watching:
            self._watching.close()
            if not finished:  # An edit made straight after the block must be stamped as later.
                with move_on_after_real(TICK_S, shield=True):
                    await trio.sleep_forever()

    @cached_property
    def _outputs(self) -> list[str]:
        return output_paths()

    def _watch(self, run: str | None) -> None:
        if self._watching is None:
            self._watching = ExitStack()
            if self._store and run:
                with suppress(OSError):  # With no witness, the next run asks sooner.
                    self._watching.enter_context(witness.witnessed(self._store, run))

    def _facts(self, inputs: Inputs) -> list[Facts]:
        """The environment comes first."""
        if self._environment[0] != (state := (environment.capture(), inputs.env)):
            self._environment = state, facts.of_environment({**os.environ, **dict(inputs.env)})
        others = {}
        if self._is_script:
            others["the script's arguments"] = facts.digest(repr(sys.argv[1:]))
        if inputs.function:
            with suppress(FileNotFoundError):  # A function can run in a folder that was deleted.
                # From the store, so that a project can be moved with it.
                place = os.path.relpath(os.curdir, self._store or os.sep)
                others["the working directory"] = facts.digest(place)
            others |= facts.of_function(inputs.function)
        return [self._environment[1], others]

    async def _check(self, key: str, inputs: Inputs, sets: list[Facts], left: Leftovers) -> None:
        if left.facts is None:
            changes = ["perhaps its code or environment, which that run did not record"]
        else:
            changes = facts.differences(left.facts, sets[0] | sets[1] if left.whole else sets[0])
        changes += await self._changed_files(inputs, left)
        if changes:
            self.refused.add(left.run)
            listed = ", ".join(changes[:_NAMED_AT_MOST])
            ending = _ending(self._earlier[left.run])
            subject = f"Key {key!r}" if self._is_script else "This"
            raise StaleRunError(
                f"{subject} would reuse the work of {left.run}, which {ending}, but "
                f"something has changed: {listed}{', and more' * (len(changes) > _NAMED_AT_MOST)}."
            )

    async def _changed_files(self, inputs: Inputs, left: Leftovers) -> list[str]:
        from callboard.jobs.resuming.files import Search

        if (began_at := left.began_at) is None:
            return []
        earlier = self._earlier[left.run]
        periods = [(start, end or math.inf) for start, end in earlier.at_work]
        periods.append((self._at_work_since, math.inf))
        search = Search(began_at, periods, earlier.store, {*earlier.outputs, *self._outputs})
        folders = [
            folder
            for folder in dict.fromkeys([os.getcwd(), inputs.cwd or os.getcwd()])
            if began_at < self._searched.get((left.run, folder), math.inf)
        ]

        def paths() -> Iterator[str | None]:
            if self._is_script:
                yield from filter(os.path.isfile, named.in_command(sys.argv, os.getcwd()))
            yield from inputs.paths(left.places)

        changes = await trio.to_thread.run_sync(
            search.run, folders, paths(), abandon_on_cancel=True
        )
        if not changes:
            self._searched.update({(left.run, folder): began_at for folder in folders})
        return changes

    def _announce(self, runs: list[str]) -> None:
        earlier = [self._earlier[run] for run in runs if run in self._earlier]
        for each in sorted(earlier, key=lambda each: -len(each.runs)):
            if self._announced.isdisjoint(each.runs) and _leaves_work(each):
                counts = tally(Counter(each.reusable))
                line = (
                    f"callboard: Resuming {each.runs[-1]}, which {_ending(each)}, "
                    f"and reusing its jobs: {counts}.\n"
                )
                with suppress(OSError, ValueError, AttributeError):  # There may be no stderr.
                    sys.stderr.write(line)
            self._announced.update(each.runs)


def _leaves_work(earlier: BrokenOff) -> bool:
    return bool(earlier.reusable) or not earlier.finished


def _ending(earlier: BrokenOff) -> str:
    how = "cut a function off" if earlier.finished else "was broken off"
    return f"{how} {ago(time.time() - earlier.stopped_at)}"
