"""Asks for the page's operations as a browser does: over the feed, with JSON replies."""

import trio

from tests.client.feed.peers import Site


async def reply_to(store, op, **args):
    """The whole frame, with its `result` or its `error`."""

    def exchange():
        with Site.of(store).peer() as peer:
            return peer.reply(peer.send(op, **args))

    return await trio.to_thread.run_sync(exchange)


async def result_of(store, op, **args):
    reply = await reply_to(store, op, **args)
    assert "result" in reply, reply
    return reply["result"]
