"""Count the words in a folder's text files: a job for each file, and one sum at the end.

python examples/map_reduce.py FOLDER
"""

import re
import sys
from collections import Counter
from pathlib import Path

import trio

import callboard


def count_words(path: Path) -> Counter[str]:
    text = path.read_text(encoding="utf-8", errors="replace")
    return Counter(re.findall(r"[^\W\d_]+", text.lower()))


async def main(folder: str = ".") -> None:
    files = sorted(path for kind in ("md", "py", "txt") for path in Path(folder).rglob(f"*.{kind}"))
    async with callboard.open_runtime() as rt:
        session = await rt.session("words")
        counts = await session.map(count_words, files, limit=8, key="count")  # Fan out.
        total = sum(await counts.results(), Counter[str]())  # Fan in.

    print(f"{total.total():,} words in {len(files):,} files")
    for word, times in total.most_common(5):
        print(f"{times:>7,}  {word}")


trio.run(main, *sys.argv[1:])
