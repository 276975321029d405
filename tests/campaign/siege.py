"""The kills of one store. They follow the victim's progress, so they suit a machine of any pace."""

import os
import random
import signal
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from tests.campaign import processes
from tests.campaign.ledger import PATH, Ledger, note
from tests.campaign.plan import ALONE, TOGETHER
from tests.kernel import sabotage
from tests.support import PATIENCE_S


class StuckError(Exception):
    """The victim has ended by itself, or makes no progress."""


class Siege:
    """It works in the current folder."""

    def __init__(self, setup, seed, acknowledge_early):
        self.ledger, self._setup = Ledger(), setup
        self._seed, self._dice, self._sabotaged = seed, random.Random(seed), acknowledge_early
        self._done, self._begun = Counter(), Counter()
        self._open_s = 0.02
        self._victim, self._seen = None, 0

    def run(self, kills):
        Path(PATH).touch()
        try:
            with self._setup.surroundings():
                for move in islice(self._setup.moves(self._dice), kills):
                    self._one_life(move)
                self._last_life()
            deadline = time.monotonic() + PATIENCE_S
            while processes.reap() and time.monotonic() < deadline:
                time.sleep(0.005)
        except StuckError as error:
            note("stuck", text=str(error))
            processes.sweep()
        finally:
            for process in processes.sweep():
                note("orphan", text=process)
            self._read()

    def _one_life(self, move):
        def live():
            if self._sabotaged:
                sabotage.acknowledge_early()
            self._setup.live(move, self._seed, self._done)

        self._victim = processes.fork(live)
        self._wait_for_the_moment(move)
        if move.how == TOGETHER:
            self._kill_other(move)
        os.kill(self._victim, signal.SIGKILL)
        if os.waitstatus_to_exitcode(os.waitpid(self._victim, 0)[1]) != -signal.SIGKILL:
            raise StuckError("The victim ended by itself.")
        note("killed")
        self._pause(self._dice.choice([0, 0, 0.15]))  # Some commands end with no runtime there.
        processes.reap()
        self._read()
        self._seen = len(self.ledger.entries)

    def _wait_for_the_moment(self, move):
        began = self._until("opening").at
        if move.moment == "opening":
            self._pause(self._open_s)
        elif move.moment == "halted":
            self._until("halting")
        else:
            self._open_s = self._until("opened").at - began
            if move.how == ALONE:
                self._kill_other(move)
            self._until_next_items(move.loads)
            self._pause(self._setup.spread_s)

    def _last_life(self):
        counts = self._done, self._begun
        self._victim = processes.fork(lambda: self._setup.live(None, self._seed, *counts))
        self._poll(lambda: processes.has_exited(self._victim), "the last life to finish")
        if os.waitpid(self._victim, 0)[1]:
            raise StuckError("The last life failed.")

    def _kill_other(self, move):
        if move.how == ALONE:
            self._until("begun")
            self._pause(max(0.15, self._setup.spread_s))
        instance, pid = self._poll(lambda: self._setup.find(move.other), f"a {move.other}")
        os.kill(pid, signal.SIGKILL)
        note(f"{move.other} killed", instance=instance, how=move.how)
        self._setup.after_kill(move.other)

    def _pause(self, longest_s):
        time.sleep(self._dice.uniform(0, longest_s))

    def _read(self):
        for entry in self.ledger.catch_up():
            if entry.what in ("begun", "done"):
                counts = self._done if entry.what == "done" else self._begun
                counts[entry.load] = entry.n + 1

    def _until_next_items(self, loads):
        """Until each has finished the item that it is on, and begun another."""
        self._read()
        before = self._done.copy()

        def have_moved_on():
            self._read()
            return all(self._begun[load] > before[load] + 1 for load in loads)

        self._poll(have_moved_on, f"an item of {', '.join(loads)}")

    def _until(self, what):
        """The next such entry, after the last that was waited for."""

        def find():
            self._read()
            for entry in self.ledger.entries[self._seen :]:
                self._seen += 1
                if entry.what == what:
                    return entry
            return None

        return self._poll(find, what)

    def _poll(self, check, what):
        deadline = time.monotonic() + self._setup.patience_s
        while True:
            gone = processes.has_exited(self._victim)
            if found := check():
                return found
            if gone or time.monotonic() > deadline:
                raise StuckError(f"Waited in vain for: {what}.")
            time.sleep(0.002)
