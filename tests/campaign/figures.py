"""What the kills hit, and how long recovery took. A campaign that hit nothing proves nothing."""

import math
from collections import Counter, defaultdict

from tests.campaign.evidence import grouped
from tests.campaign.plan import ALONE, TOGETHER

ENOUGH = {"Cut by a kill": 16, "Scars": 200}
"""With this many kills of one set-up, chance no longer excuses an empty row of that table."""


def count(seen, setup):
    """By table, then by row."""
    ledger = seen.ledger
    opened = {entry.life for entry in ledger.all("opened")}
    deaths = [entry.life for entry in ledger.all("killed")]
    finished = {entry.item: entry.life for entry in ledger.all("done")}
    cuts = [e.load for e in ledger.all("begun") if finished.get(e.item) != e.life]
    done = [entry.load for entry in ledger.all("done") if entry.life < len(deaths)]
    others = {
        f"of the {other}, {how}": len(ledger.all(f"{other} killed", how=how))
        for other in setup.others
        for how in (ALONE, TOGETHER)
    }
    return {
        "Kills": {"of the runtime": len(deaths), **others},
        "Checked": {
            "acknowledgements": sum(
                len(ledger.all(what)) for what in ("acknowledged", "answered", "saved")
            ),
            "events": len(seen.seqs),
        },
        "Finished between kills": {load: done.count(load) for load in setup.loads},
        "Cut by a kill": {
            "the opening of the store": sum(life not in opened for life in deaths),
            **{load: cuts.count(load) for load in setup.loads},
        },
        "Scars": setup.scars(seen),
    }


def scars(seen):
    """Those of the loads in loads.py."""
    deaths = [entry.at for entry in seen.ledger.all("killed")]
    ends, outlived = seen.events("job.ended"), seen.outlived
    texts = [event["message"].get("text", "") for event in seen.events("message.added")]
    moves = seen.events("chain.handed_off")
    heard = {told.id: told.at for told in reversed(seen.ledger.all("acknowledged"))}
    return {
        "commands adopted with their exit code": outlived(
            "job.started", [end for end in ends if "exit_code" in end]
        ),
        "commands lost with their keeper": sum(
            end["status"] == "lost" and not end.get("cut_off") for end in ends
        ),
        "functions called again": sum(call.attempt > 1 for call in seen.ledger.all("called")),
        "waits fired in a later life": outlived("wait.created", seen.events("wait.fired")),
        "tool calls of unknown outcome": sum(t.startswith("Outcome unknown") for t in texts),
        "handoffs saved but not acknowledged": sum(
            any(move["at"] < death < heard.get(move["successor"], 0) for death in deaths)
            for move in moves
        ),
        "letters delivered in a later life": outlived("mail.sent", seen.events("mail.closed")),
        "claims that lapsed": len(seen.events("ticket.reopened")),
        "task saves made but not acknowledged": sum(
            not seen.noted("saved", item) for item in seen.items("task")
        ),
        "plans settled in a later life": outlived("plan.proposed", seen.events("plan.settled")),
    }


def recoveries(ledger):
    """Seconds from the call of `open_runtime`, in each life that followed a kill and got so far."""
    times = defaultdict(list)
    for life, entries in grouped(ledger.entries, lambda entry: entry.life).items():
        first = {entry.what: entry for entry in reversed(entries)}
        for what, name in (("opened", "store open"), ("acknowledged", "first acknowledgement")):
            if life and what in first:
                times[name].append(first[what].at - first["opening"].at)
    return times


class Figures:
    def __init__(self):
        self._tables, self._times = defaultdict(Counter), defaultdict(list)

    def add(self, tables, times):
        for title, rows in tables.items():
            self._tables[title].update(rows)
        for name, seconds in times.items():
            self._times[name] += seconds

    def gaps(self, setup):
        """Less than one round promises nothing."""
        round = len(setup.round(setup.loads))
        kills = self._tables["Kills"]["of the runtime"]
        return [
            f"untested: {title}, {row}: none"
            for title, rows in self._tables.items()
            for row, number in rows.items()
            if not number and kills >= ENOUGH.get(title, round)
        ]

    def lines(self):
        for title, rows in self._tables.items():
            yield title
            yield from (f"  {row:<40}{number:>9,}" for row, number in rows.items())
        yield f"{'Recovery, in ms':<42}{'median':>9}{'p99':>9}{'worst':>9}{'lives':>9}"
        for name, seconds in self._times.items():
            ranks = (math.ceil(share * len(seconds)) - 1 for share in (0.5, 0.99, 1))
            cells = "".join(f"{sorted(seconds)[rank] * 1000:>9.0f}" for rank in ranks)
            yield f"  {name:<40}{cells}{len(seconds):>9,}"
