"""The same work in a client. It starts the daemon, and starts another when that is killed."""

import os
import signal
from contextlib import contextmanager

import callboard
from tests.campaign import processes, workflows
from tests.campaign.plan import ALONE
from tests.campaign.setups.owner import Owner


class Attached(Owner):
    others = ("keeper", "daemon")
    early = ("opening", "opening", "resuming")
    spread_s = 0.3

    @contextmanager
    def surroundings(self):
        with super().surroundings():
            yield
        if found := processes.daemon():  # Or it would stay for another 10 s.
            os.kill(found[1], signal.SIGTERM)

    def open(self):
        return callboard.connect("store", resume="keep", workflows=[workflows.order])

    def scars(self, seen):
        kills = seen.ledger.all("daemon killed", how=ALONE)
        began = {(entry.item, entry.life): entry.at for entry in seen.ledger.all("begun")}
        spans = [(began[each.item, each.life], each.at) for each in seen.ledger.all("done")]
        through = sum(start < kill.at < end for start, end in spans for kill in kills)
        return {"items that went on under another daemon": through} | workflows.scars(seen)


SETUP = Attached()
