"""Small functions to run as jobs."""

import trio

import callboard


async def nap(seconds):
    await trio.sleep(seconds)
    return seconds


async def fail_after(seconds):
    await trio.sleep(seconds)
    raise ValueError(f"broke at {seconds}")


async def echo(value):
    return value


async def emit(*writes):
    """Each write is text or bytes for stdout, `("err", data)`, or an event to wait for."""
    for each in writes:
        if isinstance(each, trio.Event):
            await each.wait()
        elif isinstance(each, tuple):
            callboard.current_job().write(each[1], stderr=each[0] == "err")
        else:
            callboard.current_job().write(each)


async def statuses(*jobs):
    return [(await job.info()).status for job in jobs]
