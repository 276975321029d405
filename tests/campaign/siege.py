"""The kills of one store. They follow the victim's progress, so they suit a machine of any pace."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import trio

from tests.campaign import processes, victim
from tests.campaign.ledger import PATH, Ledger, note
from tests.campaign.loads import LOADS
from tests.kernel import sabotage
from tests.support import PATIENCE_S
from tests.writeback.repos import Repo


class StuckError(Exception):
    """The victim has ended by itself, or makes no progress."""


def moves(dice):
    """In shuffled rounds, so that even one round has every moment, and waits for every load."""
    while True:
        moments = ["keeper, then runtime", "keeper and runtime"]
        moments += ["under load"] * (len(LOADS) - len(moments))
        round = list(zip(moments, dice.sample(list(LOADS), len(LOADS)), strict=True))
        round += [("opening", None)] * 3 + [("resuming", None)] * 2
        yield from dice.sample(round, len(round))


class Siege:
    """It works in the current folder."""

    def __init__(self, seed, acknowledge_early):
        self.ledger = Ledger()
        self._seed, self._dice, self._sabotaged = seed, random.Random(seed), acknowledge_early
        self._counts = {"begun": Counter(), "done": Counter()}
        self._open_s = 0.02
        self._victim, self._seen = None, 0

    def run(self, kills):
        Path(PATH).touch()
        Repo.make().sh("echo staged > mine; git add mine")
        try:
            for _, move in zip(range(kills), moves(self._dice), strict=False):
                self._one_life(*move)
            self._last_life()
        except StuckError as error:
            note("stuck", text=str(error))
            processes.sweep()
        finally:
            for process in processes.sweep():
                note("orphan", text=process)
            self._read()

    def _one_life(self, moment, load):
        def live():
            if self._sabotaged:
                sabotage.acknowledge_early()
            trio.run(victim.live, self._seed, loads, self._counts["done"])

        # A worker's cold start would take most of the machine in every life.
        loads = [each for each in LOADS if each != "worker" or each == load]
        self._victim = processes.fork(live)
        began = self._until("opening").at
        if moment == "opening":
            self._pause(self._open_s)
        else:
            self._open_s = self._until("opened").at - began
            if moment == "keeper, then runtime":
                self._kill_keeper("alone")
            if load:
                self._until("done", load=load)
                self._until("begun", load=load)
            self._pause(0.08)
        if moment == "keeper and runtime":
            self._kill_keeper("with the runtime")
        os.kill(self._victim, signal.SIGKILL)
        if os.waitstatus_to_exitcode(os.waitpid(self._victim, 0)[1]) != -signal.SIGKILL:
            raise StuckError("The victim ended by itself.")
        note("killed")
        self._pause(self._dice.choice([0, 0, 0.15]))  # Some commands end with no runtime there.
        processes.reap()
        self._read()
        self._seen = len(self.ledger.entries)

    def _last_life(self):
        counts = self._counts["done"], self._counts["begun"]
        self._victim = processes.fork(lambda: trio.run(victim.live, self._seed, LOADS, *counts))
        self._poll(lambda: processes.has_exited(self._victim), "the last life to finish")
        if os.waitpid(self._victim, 0)[1]:
            raise StuckError("The last life failed.")
        deadline = time.monotonic() + PATIENCE_S
        while processes.reap() and time.monotonic() < deadline:
            time.sleep(0.005)

    def _kill_keeper(self, how):
        instance, pid = self._poll(processes.keeper, "a keeper")
        if how == "alone":
            self._pause(0.15)
        os.kill(pid, signal.SIGKILL)
        note("keeper killed", instance=instance, how=how)

    def _pause(self, longest_s):
        time.sleep(self._dice.uniform(0, longest_s))

    def _read(self):
        for entry in self.ledger.catch_up():
            if entry.what in self._counts:
                self._counts[entry.what][entry.load] = entry.n + 1

    def _until(self, what, **facts):
        """The next such entry, after the last that was waited for."""

        def find():
            self._read()
            for entry in self.ledger.entries[self._seen :]:
                self._seen += 1
                if entry.what == what and facts.items() <= vars(entry).items():
                    return entry
            return None

        return self._poll(find, " ".join([what, *facts.values()]))

    def _poll(self, check, what):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            gone = processes.has_exited(self._victim)
            if found := check():
                return found
            if gone or time.monotonic() > deadline:
                raise StuckError(f"Waited in vain for: {what}.")
            time.sleep(0.002)
