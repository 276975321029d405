import anyio


async def until_receiving(job, name="end"):
    """The workflow has come to `flow.receive(name)`, and all before that is saved."""
    with anyio.fail_after(30):
        while not any((s.kind, s.name) == ("receive", name) for s in await job.steps()):
            assert not (info := await job.info()).settled, info
            await anyio.sleep(0.005)


async def until_parked(job):
    with anyio.fail_after(30):
        while not ((info := await job.info()).status == "running" and info.waiting_for):
            assert not info.settled, info
            await anyio.sleep(0.05)
    return info


async def finish(rt, job):
    job = await rt.job(job.id)
    await job.signal("end")
    return await job.result()
