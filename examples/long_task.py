"""Three sessions advance one task in turn, each knowing only its name. Then a version is restored.

Each round opens the store anew, as another program would on another day. To start afresh, run
`callboard task delete handbook`.
"""

from pathlib import Path

import trio

import callboard

NAME = "Handbook"
CHAPTERS = ["Install", "Configure", "Deploy"]


async def plan() -> None:
    async with callboard.open_runtime() as rt:
        task = await rt.create_task(NAME, "Write a page for each chapter.", items=CHAPTERS)
        await task.freeze("Pages are Markdown files")


async def one_round(who: str) -> None:
    async with callboard.open_runtime() as rt:
        task = await (await rt.session(who)).task(NAME)
        briefing = await task.advance()
        item, *later = (each for each in briefing.items if each.status != "closed")

        page = trio.Path(briefing.task.workspace, f"{item.text.lower()}.md")
        await page.write_text(f"# {item.text}\n\nBy {who}.\n")

        saved = await task.save(
            f"Wrote {page.name}.",
            items=[f"[x] #{item.id}"],
            next=f"Write {later[0].text}." if later else "Proofread.",
        )
        print(f"{who} wrote {page.name}: version {saved.task.version}")


async def go_back(version: int) -> Path:
    async with callboard.open_runtime() as rt:
        task = await rt.task(NAME)
        await task.restore(version)
        return Path((await task.info()).workspace)


if __name__ == "__main__":
    trio.run(plan)
    for who in ("ann", "bob", "cat"):
        trio.run(one_round, who)
    workspace = trio.run(go_back, 2)
    print("Version 2 has:", *sorted(page.name for page in workspace.glob("*.md")))
