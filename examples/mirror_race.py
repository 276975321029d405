"""Ask three mirrors at once, keep the first good answer, and cancel the rest.

The mirrors are pretend, so this needs no network: one is down, one is near and one is far.
"""

import trio

import callboard

DELAYS_S = {"down.example": None, "near.example": 0.3, "far.example": 300}


async def download(mirror: str) -> str:
    delay_s = DELAYS_S[mirror]
    if delay_s is None:
        raise ConnectionError(f"{mirror} refused the connection")
    await trio.sleep(delay_s)
    return f"release.tar.gz from {mirror}"


async def main() -> None:
    async with callboard.open_runtime() as rt:
        session = await rt.session("mirrors")
        async with session.group("download", mode="any") as race:
            for mirror in DELAYS_S:
                await race.spawn(download, mirror, label=mirror)

        print("Got", await race.winner.result())
        for job in await race.jobs():
            info = await job.info()
            print(f"{info.label:<13} {info.status:<10} {info.reason or ''}")


trio.run(main)
