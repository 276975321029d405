import sys
import webbrowser
from html import escape
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import print_json
from callboard.client.feed.client import ShutDownError
from callboard.client.feed.protocol import stay
from callboard.client.opening import connect
from callboard.kernel.files import write_private
from callboard.kernel.store import explained, locate

_TIME_TO_CLICK_S = 600


def ui(
    *,
    no_browser: Annotated[bool, Parameter(help="Only print the address.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    view = f"&{urlencode({'view': f'session:{session}'})}" if session else ""

    async def main() -> None:
        async with connect(store, _outlast_shutdown=False) as runtime:
            await runtime._client.call(stay(seconds=_TIME_TO_CLICK_S))
            url = f"{runtime.url}{view}"
            print_json({"url": url}) if json else print(url)
            sys.stdout.flush()
            if not (no_browser or json):
                await trio.to_thread.run_sync(_open, locate(store), url, abandon_on_cancel=True)
            if sys.stdout.isatty() and not json:
                print(
                    "Keeping it served, whatever becomes of the runtime. Ctrl-C stops.",
                    file=sys.stderr,
                )
                await runtime._client.call(stay())

    try:
        run_until_stopped(main)
    except ShutDownError as stopped:
        print(stopped, file=sys.stderr)


def _open(store: Path, url: str) -> None:
    """Through a private file, because any user can read a browser's arguments, token and all."""
    page = f'<!doctype html><meta http-equiv="refresh" content="0;url={escape(url)}">'
    with explained(store):
        write_private(store / "endpoint.html", page.encode())
    webbrowser.open((store / "endpoint.html").as_uri())
