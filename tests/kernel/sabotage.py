"""A fault put into the kernel on purpose, to show that the campaign finds it."""

import time

import trio

from callboard.kernel.core import Core
from callboard.kernel.journal import Journal


def acknowledge_early():
    """Break the first guarantee in this process. A slow disk lets a few kills be enough."""
    commit = Journal.commit

    async def at_once(core):
        await trio.lowlevel.checkpoint()

    def slowly(journal, transaction):
        time.sleep(0.1)
        commit(journal, transaction)

    Core.committed, Journal.commit = at_once, slowly
