"""Starting a member, with its Git worktree if it gets one. This runs in the caller's process.

A worktree is removed only if it has no uncommitted change, its commits are all in the repository's
`HEAD` or the integration branch, and the repository has the same content for each file that Git
ignores, apart from caches. A member that leaves by itself keeps its worktree.
"""

import filecmp
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import trio

from callboard.agents.subagents.ops import StartedSubagent
from callboard.kernel.errors import CallboardError, StoreError
from callboard.kernel.git import Git
from callboard.kernel.operations import Request
from callboard.kernel.scopes import off_loop
from callboard.teams.events import WORKTREES, Worktree
from callboard.teams.info import TeamInfo
from callboard.teams.merging.branches import tip_of
from callboard.teams.merging.worktrees import GIT_TIMEOUT_S, hide_worktrees, turn_at_worktrees
from callboard.teams.ops.roster import Checkout, get_team

Call = Callable[[Request[Any]], Awaitable[Any]]


async def start(
    call: Call, request: Request[StartedSubagent], within: str | os.PathLike[str] | None
) -> StartedSubagent:
    """With `within`, it gets a worktree of the repository there. In a team that merges, all do."""
    team: TeamInfo = await call(get_team(team=request.team, session=request.session))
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
    start: Callable[[Request[StartedSubagent]], Awaitable[StartedSubagent]],
    request: Request[StartedSubagent],
    team: str,
    within: str | os.PathLike[str],
    base: str,
) -> StartedSubagent:
    """The worktree is on a new branch, from `base` in the repository that holds `within`.

    The member works in its copy of `within`, so that its file tools reach no more than the lead's.
    """
    repository = await _git(within, "rev-parse", "--show-toplevel")
    path, branch = Path(repository, WORKTREES, team, request.name), f"{team}/{request.name}"
    cwd = path / await _git(within, "rev-parse", "--show-prefix")
    await _git_in_turn(repository, "worktree", "add", "--no-track", "-b", branch, str(path), base)
    await trio.Path(cwd).mkdir(parents=True, exist_ok=True)
    await off_loop(partial(hide_worktrees, repository), writes=True)
    changes = {
        "settings": replace(request.settings, cwd=str(cwd)),
        "worktree": Checkout(repository=repository, path=str(path), branch=branch),
    }
    try:
        return await start(request.model_copy(update=changes))
    except CallboardError as error:
        if not isinstance(error, StoreError):  # Then it may have started after all.
            await clear([Worktree(repository, str(path), branch, merges_into=base)])
        raise


async def clear(worktrees: Iterable[Worktree]) -> list[str]:
    """Remove those that hold nothing of their own. Returns a sentence about each that is kept."""
    kept = []
    for each in worktrees:
        if each.merges_into and not await trio.Path(each.path).exists():
            continue  # It joined, and never claimed a ticket.
        try:
            if each.original:
                raise CallboardError(f"it belongs to {each.original}, and this store is a copy")
            head = await _git(each.path, "rev-parse", "HEAD")
            tips = head, f"refs/heads/{each.branch}"
            merged = "^HEAD", f"^{each.merges_into or 'HEAD'}"
            if await _git(each.repository, "rev-list", "-1", *tips, *merged, "--"):
                raise CallboardError("it has commits that are not merged")
            if await _git(each.path, "status", "--porcelain", "--untracked-files=normal"):
                raise CallboardError("it has changes that are not committed")
            if name := await _only_here(each):
                raise CallboardError(f"it has {name!r}, which Git does not keep")
            await _git_in_turn(each.repository, "worktree", "remove", each.path)
            await _git_in_turn(each.repository, "branch", "--delete", "--force", each.branch)
        except CallboardError as error:
            kept.append(f"Kept {each.path}, on the branch {each.branch}: {error}.")
    return kept


async def _only_here(worktree: Worktree) -> str | None:
    """A file that Git ignores or overlooks, and that the repository does not have as it is."""
    listed = await _git(worktree.path, "ls-files", "-zv", "--cached", "--others")
    names = (entry[2:] for entry in listed.split("\0")[:-1] if entry[0] != "H")

    def would_be_lost(name: str) -> bool:
        own, twin = Path(worktree.path, name), Path(worktree.repository, name)
        with suppress(OSError):
            if not os.path.lexists(own):  # It is outside a sparse checkout.
                return False
            if _is_cached(worktree, Path(name)):
                return False
            if not Path(os.path.realpath(twin)).is_relative_to(worktree.path):
                return not filecmp.cmp(own, twin, shallow=False)
        return True

    return await off_loop(lambda: next(filter(would_be_lost, names), None))


def _is_cached(worktree: Worktree, file: Path) -> bool:
    """Python's bytecode, or in a folder that its maker has tagged as one that it can make again."""
    tags = (Path(worktree.path, folder, "CACHEDIR.TAG") for folder in file.parents[:-1])
    return file.match("__pycache__/*.pyc") or any(map(Path.is_file, tags))


async def _git_in_turn(repository: str, *arguments: str) -> str:
    with ExitStack() as turn:
        taking = partial(turn.enter_context, turn_at_worktrees(repository))
        return await _git(repository, *arguments, holding=(await trio.to_thread.run_sync(taking),))


async def _git(
    folder: str | os.PathLike[str], *arguments: str, holding: tuple[int, ...] = ()
) -> str:
    git = Git(folder, *arguments, holding=holding, timeout_s=GIT_TIMEOUT_S)
    try:
        answer = partial(git.output, errors="surrogateescape")  # It may be a path.
        own_thread = trio.CapacityLimiter(1)  # Those that wait for a turn may have all the others.
        return await trio.to_thread.run_sync(answer, abandon_on_cancel=True, limiter=own_thread)
    finally:
        git.stop()
