"""Making a plan's commit, and its files, where nobody sees them. Only objects are added to Git."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from callboard.writeback.git import Repository, Running
from callboard.writeback.judging import Clear, folders_of


def settings_in(listing: str) -> dict[str, str]:
    """From `git config --list -z`. The last value wins, and a name with none is true."""
    entries = (each.partition("\n") for each in listing.split("\0"))
    return {name: value if given else "true" for name, given, value in entries}


def signing(settings: dict[str, str]) -> list[str]:
    """`commit-tree` does not read this setting itself."""
    return ["-S"] * (
        settings.get("commit.gpgsign", "").lower() not in ("", "0", "false", "no", "off")
    )


def add(repository: Repository, index: Path, clear: Clear, settings: dict[str, str]) -> None:
    """As `git add` would, so that the work tree's attributes and filters apply."""
    root, draft = repository.root, index.with_name("draft")
    paths = [write.path for write in clear.writes]
    for folder in (".", *sorted(folders_of(paths))):
        (draft / folder).mkdir()
        if (attributes := root / folder / ".gitattributes").is_file():
            shutil.copyfile(attributes, draft / folder / attributes.name, follow_symlinks=False)
    for write in clear.writes:
        (draft / write.path).write_bytes(write.content.encode())
        if write.path in clear.present:
            shutil.copymode(root / write.path, draft / write.path)
    filtered = _filtered(repository, paths, settings)
    if plain := [path for path in paths if path not in filtered]:
        elsewhere = {"GIT_DIR": repository.private, "GIT_WORK_TREE": draft, "GIT_INDEX_FILE": index}
        repository.git("update-index", "--add", "--", *plain, **elsewhere)
    # A filter has to run in the real work tree, where its program and its keys may be.
    for path in filtered:
        blob = repository.git("hash-object", "-w", f"--path={path}", "--", draft / path)
        listed = repository.git("ls-files", "--stage", "--", path, GIT_INDEX_FILE=index)
        entry = f"{listed[:6] or 100644},{blob},{path}"
        repository.git("update-index", "--add", "--cacheinfo", entry, GIT_INDEX_FILE=index)


def _filtered(repository: Repository, paths: list[str], settings: dict[str, str]) -> list[str]:
    if not any(name.startswith("filter.") for name in settings):
        return []
    fields = repository.git("check-attr", "-z", "filter", "--", *paths).split("\0")
    return [
        path
        for path, driver in zip(paths, fields[2::3], strict=True)
        if driver not in ("unspecified", "unset")
    ]


def check_out(repository: Repository, index: Path, paths: Iterable[str]) -> Running:
    """Into `files`, beside `index`, with the line ends and smudging that the work tree needs."""
    prefix = f"--prefix={index.with_name('files')}/"
    return repository.start("checkout-index", "--force", prefix, "--", *paths, GIT_INDEX_FILE=index)


def next_index(repository: Repository, index: Path, tree: str, paths: Iterable[str]) -> Running:
    """Make `index` a copy of the owner's, with `paths` as they are in `tree`."""
    with suppress(FileNotFoundError):  # To Git, a missing index is an empty one.
        shutil.copy2(repository.private / "index", index)  # Git compares files' times with its.
    resetting = ("-c", "core.fsync=index", "reset", "--quiet", "--no-refresh", tree)
    return repository.start(*resetting, "--", *paths, GIT_INDEX_FILE=index)


def sync(files: Iterable[Path]) -> None:
    for path in files:
        with path.open("rb", buffering=0) as file:
            os.fsync(file.fileno())
