"""Three members change one repository side by side, and their work is merged ticket by ticket.

It makes the repository `demo` here, and leaves the result on its branch `shop/integration`. All
three edit the same file, so merges conflict and go back to their holders. The members are plain
functions, so it needs no key. For agents, run `callboard team start NAME --model acp:claude`.
"""

from pathlib import Path

import trio

import callboard

PAGES = {"home": [], "basket": [], "login": [], "checkout": ["basket", "login"]}
EVERY_PAGE_IS_LISTED = "ls *.html | diff - index.txt"
NEW_REPOSITORY = """
    git init -q demo
    git -C demo -c user.name=demo -c user.email=demo@example.invalid commit -qm Begin --allow-empty
"""


def write_page(folder: Path, name: str) -> None:
    (folder / f"{name}.html").write_text(f"<h1>{name}</h1>\n")
    pages = sorted(each.name for each in folder.glob("*.html"))
    (folder / "index.txt").write_text("\n".join(pages) + "\n")


async def work(team: callboard.Team) -> None:
    while ticket := await team.next_ticket():
        assert ticket.folder
        while ticket.status != "done":
            write_page(Path(ticket.folder), ticket.subject)
            try:
                ticket = await team.complete(ticket)
            except callboard.CheckFailedError:
                print(f"{ticket.subject} went back to {ticket.holder}")
        print(f"{ticket.subject} is merged")


async def main() -> None:
    async with callboard.open_runtime() as rt:
        session = await rt.session("lead")
        if not Path("demo").exists():
            await (await session.run(NEW_REPOSITORY)).result()
        team = await session.create_team("shop", merge="demo", check=EVERY_PAGE_IS_LISTED)
        for page, needs in PAGES.items():
            await team.add(page, key=page, blocked_by=needs, check=f"grep -q {page} {page}.html")
        async with trio.open_nursery() as nursery:
            for name in ("ann", "bob", "cat"):
                nursery.start_soon(work, await (await rt.session(name)).join("shop"))


if __name__ == "__main__":
    trio.run(main)
