"""Finds the files that this process's stdout and stderr end up in."""

import glob
import os
import stat
from collections.abc import Iterator
from contextlib import suppress

MOST_OUTPUTS = 100
_LONGEST_PIPELINE = 5


def is_own_output(path: str) -> bool:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return True
    return False


def output_paths() -> list[str]:
    """Also through a pipeline, as with `| tee log`. Empty where there is no /proc."""
    targets = set(_targets(["/proc/self/fd/1", "/proc/self/fd/2"]))
    followed = set[str]()
    for _ in range(_LONGEST_PIPELINE):
        if not (pipes := {each for each in targets if each.startswith("pipe:")} - followed):
            break
        followed |= pipes
        for pid in filter(str.isdigit, os.listdir("/proc")):
            if pipes.intersection(_targets([f"/proc/{pid}/fd/0"])):
                targets.update(_targets(glob.glob(f"/proc/{pid}/fd/*"), stat.S_IWUSR))
    files = (each for each in targets if each.isprintable() and os.path.isfile(each))
    return sorted(files)[:MOST_OUTPUTS]


def _targets(links: list[str], mode: int = stat.S_IRWXU) -> Iterator[str]:
    """A link's own mode says whether its descriptor reads or writes."""
    for link in links:
        with suppress(OSError):
            if os.lstat(link).st_mode & mode:
                yield os.readlink(link)
