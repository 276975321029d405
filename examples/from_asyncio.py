"""Fan out from an asyncio program. The jobs run on its own loop, so they can share its objects.

python examples/from_asyncio.py
"""

import asyncio

import callboard.aio


async def main() -> None:
    connections = asyncio.Semaphore(2)  # Stands for a client's pool of connections.

    async def fetch(name: str) -> str:
        async with connections:
            await asyncio.sleep(0.05)
            return name.upper()

    async with callboard.aio.open_runtime() as rt:
        session = await rt.session("pages")
        pages = await session.map(fetch, ["alpha", "beta", "gamma"], retries=2, key="fetch")
        print(await pages.results())


asyncio.run(main())
