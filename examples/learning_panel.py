"""The page's learning queue, with sample data in a temporary folder. Ctrl-C ends it.

For a real queue, run `callboard ui` in a learner's repository.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

import trio

import callboard

TOPICS = {
    "chain-rule": ("The chain rule", "review"),
    "limits": ("Limits at infinity", "practise"),
    "substitution": ("Integration by substitution", "learn"),
}


def write_sample(root: Path) -> None:
    (root / ".callboard-sample").touch()  # The page then says that none of this is real.
    identity = "{repo_id: calculus, role: learner, kind: learner-repository, template: false}"
    (root / "gitlearnos.yml").write_text(f"mode: preview\nidentity: {identity}\n")
    rows = ["# Dashboard", "", "## Next up", "", "Panel: expand", ""]
    for id, (title, verb) in TOPICS.items():
        path = f"subjects/calculus/knowledge-gaps/{id}.md"
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"# {title}\n\nGap ID: {id}\n")
        rows.append(f"- {title} ({verb}) [id={id} path={path}]")
    (root / "dashboard.md").write_text("\n".join(rows) + "\n")


async def main(root: Path) -> None:
    async with callboard.open_runtime(root / ".callboard") as rt:
        print(rt.url, flush=True)
        await trio.sleep_forever()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        write_sample(Path(folder))
        trio.run(main, Path(folder))
