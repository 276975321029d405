"""The functions that run as jobs. They are apart, so that a worker process imports little."""

import os
import subprocess
import time

import trio

import callboard
from tests.campaign.ledger import note


def _enter(part):
    job = callboard.current_job()
    note("called", item=part, id=job.id, attempt=job.attempt)
    return f"{part} by attempt {job.attempt}"


def _leave(part, value):
    note("returning", item=part, value=value)
    return value


async def on_trio(part):
    value = _enter(part)
    await trio.sleep(0.02)
    return _leave(part, value)


def on_a_thread(part):
    value = _enter(part)
    time.sleep(0.02)
    return _leave(part, value)


def in_a_worker(part):
    """If its caller is killed it leaves its child alone, for Callboard to end."""
    caller, value = os.getppid(), _enter(part)
    with subprocess.Popen(["sleep", "600"]) as child:
        time.sleep(0.1)
        if os.getppid() == caller:
            child.kill()
    return _leave(part, value)
