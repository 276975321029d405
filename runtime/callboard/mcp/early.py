"""Lets the daemon do its imports while we do ours."""

import threading
from contextlib import suppress
from pathlib import Path

from callboard.client.feed.reach import start_daemon
from callboard.kernel.errors import CallboardError


def start_daemon_early(store: Path) -> None:
    def start() -> None:
        with suppress(CallboardError, OSError):  # Connecting meets it again, and tells the client.
            start_daemon(store)

    threading.Thread(target=start, daemon=True).start()
