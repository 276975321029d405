"""Starting a member, with its Git worktree if it gets one. This runs in the caller's process.

A worktree is removed only if it has no uncommitted change, its commits are all in the repository's
`HEAD` or the integration branch, and the repository has the same content for each file that Git
ignores, apart from caches. A member that leaves by itself keeps its worktree.
"""

import filecmp
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from callboard.agents.subagents.ops import StartedSubagent
from callboard.kernel.errors import CallboardError, StoreError
from callboard.kernel.operations import Request
from callboard.kernel.scopes import off_loop
from callboard.teams.events import WORKTREES, Worktree
from callboard.teams.info import TeamInfo
from callboard.teams.merging.branches import tip_of
from callboard.teams.merging.worktrees import Checkout, hide_worktrees
from callboard.teams.ops import roster

T = TypeVar("T")
Call = Callable[[Request[Any]], Awaitable[Any]]


async def start(
    call: Call, request: Request[StartedSubagent], within: str | os.PathLike[str] | None
) -> StartedSubagent:
    """With `within`, it gets a worktree of the repository there. In a team that merges, all do."""
    team: TeamInfo = await call(roster.get_team(team=request.team, session=request.session))
    if any(each.name == request.name for each in team.members):
        within = None  # The owner refuses it in plain words, which Git would not.
    elif integration := team.integration:
        folder = Path(integration.repository, integration.folder)
        return await _start_in_worktree(call, request, team.name, folder, tip_of(integration))
    if within is not None:
        return await _start_in_worktree(call, request, team.name, within, "HEAD")
    started: StartedSubagent = await call(request)
    return started


async def _start_in_worktree(
    call: Call,
    request: Request[StartedSubagent],
    team: str,
    within: str | os.PathLike[str],
    base: str,
) -> StartedSubagent:
    """The worktree is on a new branch, from `base` in the repository that holds `within`.

    The member works in its copy of `within`, so that its file tools reach no more than the lead's.
    """
    adding = partial(_add, f"{team}/{request.name}", base)
    added, cwd = await _in_thread(adding, Checkout(Path(within), request.name))
    changes = {"settings": replace(request.settings, cwd=str(cwd)), "worktree": added}
    try:
        started: StartedSubagent = await call(request.model_copy(update=changes))
    except CallboardError as error:
        if not isinstance(error, StoreError):  # Then it may have started after all.
            await clear([Worktree(**dict(added), merges_into=base)])
        raise
    return started


def _add(branch: str, base: str, within: Checkout) -> tuple[roster.Checkout, Path]:
    """The new worktree, and its copy of the folder `within`."""
    repository = within.git("rev-parse", "--show-toplevel")
    path = Path(repository, WORKTREES, branch)
    cwd = path / within.git("rev-parse", "--show-prefix")
    within.at(repository).git_in_turn("worktree", "add", "--no-track", "-b", branch, path, base)
    cwd.mkdir(parents=True, exist_ok=True)
    hide_worktrees(repository)
    return roster.Checkout(repository=repository, path=str(path), branch=branch), cwd


async def clear(worktrees: Iterable[Worktree]) -> list[str]:
    """Remove those that hold nothing of their own. Returns a sentence about each that is kept."""
    kept = []
    for each in worktrees:
        try:
            await _in_thread(partial(_remove, each), Checkout(each.path, each.branch))
        except CallboardError as error:
            kept.append(f"Kept {each.path}, on the branch {each.branch}: {error}.")
    return kept


def _remove(worktree: Worktree, own: Checkout) -> None:
    if worktree.merges_into and not own.path.exists():
        return  # It joined, and never claimed a ticket.
    if worktree.original:
        raise CallboardError(f"it belongs to {worktree.original}, and this store is a copy")
    repository = own.at(worktree.repository)
    tips = own.git("rev-parse", "HEAD"), f"refs/heads/{worktree.branch}"
    merged = "^HEAD", f"^{worktree.merges_into or 'HEAD'}"
    if repository.git("rev-list", "-1", *tips, *merged, "--"):
        raise CallboardError("it has commits that are not merged")
    if own.git("status", "--porcelain", "--untracked-files=normal"):
        raise CallboardError("it has changes that are not committed")
    listed = own.git("ls-files", "-zv", "--cached", "--others").split("\0")[:-1]
    for name in (entry[2:] for entry in listed if entry[0] != "H"):
        if _is_only_here(worktree, name):
            raise CallboardError(f"it has {name!r}, which Git does not keep")
    repository.git_in_turn("worktree", "remove", worktree.path)
    repository.git_in_turn("branch", "--delete", "--force", worktree.branch)


def _is_only_here(worktree: Worktree, name: str) -> bool:
    """Of a file that Git ignores or overlooks: whether the repository lacks it as it is."""
    own, twin = Path(worktree.path, name), Path(worktree.repository, name)
    with suppress(OSError):
        if not os.path.lexists(own):  # It is outside a sparse checkout.
            return False
        if _is_cached(worktree, Path(name)):
            return False
        if not Path(os.path.realpath(twin)).is_relative_to(worktree.path):
            return not filecmp.cmp(own, twin, shallow=False)
    return True


def _is_cached(worktree: Worktree, file: Path) -> bool:
    """Python's bytecode, or in a folder that its maker has tagged as one that it can make again."""
    tags = (Path(worktree.path, folder, "CACHEDIR.TAG") for folder in file.parents[:-1])
    return file.match("__pycache__/*.pyc") or any(map(Path.is_file, tags))


async def _in_thread(work: Callable[[Checkout], T], checkout: Checkout) -> T:
    """A cancel returns at once, and stops Git."""
    try:
        return await off_loop(partial(work, checkout))
    finally:
        checkout.series.call_off()
