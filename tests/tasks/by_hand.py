"""A task whose files a test reads and writes as a person would."""

from pathlib import Path

import pytest


class ByHand:
    def __init__(self, task, folder):
        self.task, self.folder = task, Path(folder)
        self._new = {path.name: path.read_bytes() for path in self.folder.glob("*.md")}

    def read(self, document):
        return (self.folder / f"{document}.md").read_bytes().decode()

    def write(self, **documents):
        for name, text in documents.items():
            # Some file systems flush a file that is truncated and written again.
            (path := self.folder / f"{name}.md").unlink(missing_ok=True)
            path.write_bytes(text.encode())

    def start_over(self, **documents):
        """As a new task, which has given out no item's id, but with these documents."""
        new = {name.removesuffix(".md"): data.decode() for name, data in self._new.items()}
        rows = new["meta"].splitlines(keepends=True)
        new["meta"] = "".join(row for row in rows if not row.startswith("itemsSig"))
        self.write(**new | documents)


@pytest.fixture
async def files(owner):
    await owner.create_task("port", "Port it.")
    task = await (await owner.session("me")).task("port")
    return ByHand(task, (await task.info()).folder)
