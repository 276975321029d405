"""A store after its siege: the ledger, beside the journal as SQLite alone reads it."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path


def grouped(things, key):
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


class Evidence:
    def __init__(self, ledger, store="store"):
        self.ledger, self.store = ledger, Path(store)
        try:
            [(self.integrity,), *_] = self.query("PRAGMA integrity_check")
            rows = self.query("SELECT seq, body FROM events ORDER BY seq")
        except sqlite3.Error as error:
            self.integrity, rows = str(error), []
        self.bodies = dict(rows)
        self.seqs = list(self.bodies)
        events = [json.loads(body) for _, body in rows]
        self._by_type = grouped(events, lambda event: event["type"])
        self._by_stream = grouped(events, lambda event: (event["type"], event["id"]))
        self._by_item = grouped(ledger.entries, lambda e: (e.what, getattr(e, "item", None)))

    def query(self, sql):
        with closing(sqlite3.connect(self.store / "journal.db")) as journal:
            return journal.execute(sql).fetchall()

    def events(self, type, id=None):
        return self._by_stream[type, id] if id else self._by_type[type]

    def noted(self, what, item):
        return self._by_item[what, item]

    def told(self, event, item):
        return [each for each in self.noted("acknowledged", item) if each.event == event]

    def items(self, *loads):
        return [entry.item for entry in self.ledger.all("done") if entry.load in loads]

    def transcript(self, session):
        """With those of the sessions below it."""
        added = self.events("message.added")
        return [each["message"] for each in added if each["lineage"].split("/")[0] == session]

    def was_cut(self, item):
        return len(self.noted("begun", item)) > 1

    def outlived(self, first, then):
        """How many of the events `then` had a kill between them and their stream's `first`."""
        deaths = [entry.at for entry in self.ledger.all("killed")]
        spans = ((self.events(first, each["id"])[-1]["at"], each["at"]) for each in then)
        return sum(any(start < death < end for death in deaths) for start, end in spans)
