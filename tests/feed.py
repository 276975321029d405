"""Asks for an operation by its name on the wire, as docs/feed.md tells any client to."""

import json
import math
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlsplit

import trio
import trio.testing
from trio_websocket import open_websocket_url


class RefusedError(Exception):
    """The feed's error, as `code: message`."""


class Fields(dict):
    """A JSON object, whose fields can also be read as attributes."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@asynccontextmanager
async def open_feed(runtime):
    """One connection, as a function that takes one request at a time and returns its result."""
    page = urlsplit(runtime.url)
    url = f"ws://{page.netloc}/feed?watch=no&{page.fragment}"
    with _clock_held():
        async with open_websocket_url(url, max_message_size=1 << 26) as websocket:

            async def request(op, /, **args):
                await websocket.send_message(json.dumps({"id": 1, "op": op, "args": args}))
                reply = json.loads(await websocket.get_message(), object_hook=Fields)
                if "error" in reply:
                    raise RefusedError(f"{reply.error.code}: {reply.error.message}")
                return reply.result

            yield request


async def ask(runtime, op, /, **args):
    """One request, on a connection of its own."""
    async with open_feed(runtime) as request:
        return await request(op, **args)


@contextmanager
def _clock_held():
    """A virtual clock would take a wait for the socket as idleness, and jump to a time-out."""
    clock = trio.lowlevel.current_clock()
    if not isinstance(clock, trio.testing.MockClock):
        yield
        return
    threshold, clock.autojump_threshold = clock.autojump_threshold, math.inf
    try:
        yield
    finally:
        clock.autojump_threshold = threshold
