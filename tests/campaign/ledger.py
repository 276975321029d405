"""What really happened, in a plain file that owes nothing to Callboard.

An entry is one appending write, so it outlives its writer and the file's order is the true one.
"""

import json
import os
import shlex
import time
from contextlib import suppress
from types import SimpleNamespace

PATH = "ledger"


def note(what, **facts):
    # The newline in front keeps this entry apart from one that a kill cut short.
    text = "\n" + json.dumps({"what": what, "at": time.time(), **facts}) + "\n"
    descriptor = os.open(PATH, os.O_WRONLY | os.O_APPEND)
    os.write(descriptor, text.encode())
    os.close(descriptor)


def acknowledged(item, event, id, **facts):
    """A call has returned, and so has promised that the stream `id` holds such an event."""
    note("acknowledged", item=item, event=event, id=id, **facts)


def shell_note(what, path=PATH):
    """The same as `note`, for a command that has set `$item`."""
    return (
        f"""printf '\\n{{"what": "{what}", "item": "%s"}}\\n' $item >> {shlex.quote(str(path))}"""
    )


class Ledger:
    def __init__(self):
        self.entries = []
        self._offset = 0

    def catch_up(self):
        """Returns the entries that are new. Each gets its `life`: how many victims had died."""
        with open(PATH, "rb") as file:
            file.seek(self._offset)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole + newline)
        known = len(self.entries)
        for line in filter(None, whole.split(b"\n")):
            last = self.entries[-1] if self.entries else None
            life = last.life + (last.what == "killed") if last else 0
            with suppress(json.JSONDecodeError):
                self.entries.append(SimpleNamespace(**json.loads(line), life=life))
        return self.entries[known:]

    def all(self, what, **facts):
        found = (entry for entry in self.entries if entry.what == what)
        return [entry for entry in found if facts.items() <= vars(entry).items()]
