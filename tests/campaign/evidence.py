"""A store after its siege: the ledger, beside the journal as SQLite alone reads it."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing


def grouped(things, key):
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


class Evidence:
    def __init__(self, ledger):
        self.ledger = ledger
        try:
            with closing(sqlite3.connect("store/journal.db")) as journal:
                (self.integrity,) = journal.execute("PRAGMA integrity_check").fetchone()
                rows = journal.execute("SELECT seq, body FROM events ORDER BY seq").fetchall()
        except sqlite3.Error as error:
            self.integrity, rows = str(error), []
        self.seqs = [seq for seq, _ in rows]
        events = [json.loads(body) for _, body in rows]
        self._by_type = grouped(events, lambda event: event["type"])
        self._by_stream = grouped(events, lambda event: (event["type"], event["id"]))
        self._by_item = grouped(ledger.entries, lambda e: (e.what, getattr(e, "item", None)))

    def events(self, type, id=None):
        return self._by_stream[type, id] if id else self._by_type[type]

    def noted(self, what, item):
        return self._by_item[what, item]

    def told(self, event, item):
        return [each for each in self.noted("acknowledged", item) if each.event == event]

    def items(self, load):
        return [entry.item for entry in self.ledger.all("done", load=load)]

    def was_cut(self, item):
        return len(self.noted("begun", item)) > 1
