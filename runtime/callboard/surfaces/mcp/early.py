"""Lets the daemon do its imports while we do ours."""

import threading
from contextlib import suppress
from pathlib import Path

from callboard.kernel.errors import CallboardError
from callboard.surfaces.feed.reach import start_daemon


def start_daemon_early(store: Path) -> None:
    def start() -> None:
        with suppress(CallboardError, OSError):  # Connecting meets it again, and tells the client.
            start_daemon(store)

    threading.Thread(target=start, daemon=True).start()
