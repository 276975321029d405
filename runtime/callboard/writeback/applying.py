"""One commit, whole or not at all, with the owner's other work left exactly as it was.

1. Take Git's index lock, as a hard link to a file of ours, so that we can know it again.
2. Judge the plan, and build its commit aside, in `callboard/` within Git's folder.
3. Save what we intend. Lock the branch if it is still at the base.
4. Put the new entries in the index. Move the branch: that is the commit.
5. Move the files into the work tree. Let go.

The index changes while the branch is locked, so a person's own `git commit` cannot pair the new
branch with the old index, which would silently revert the plan. After a crash, `recovery` brings
the plan's paths in line with wherever the branch turned out to be.
"""

import os
from contextlib import ExitStack

from attrs import evolve

from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.files import sync_folder
from callboard.writeback import authority, building, judging, recovery
from callboard.writeback.git import BranchMove, Repository
from callboard.writeback.judging import Clear
from callboard.writeback.recovery import Intent, aside_of
from callboard.writeback.values import Mode, Proposal, Receipt

_ROLES = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")
NO_IDENTITY = "Git has no identity to commit under. Set user.name and user.email with `git config`."


def apply(proposal: Proposal, *, approved: bool) -> Receipt:
    """If it raises, the branch has not moved."""
    with recovery.guarded(Repository.at(proposal.root)) as repository:
        aside_of(repository).mkdir()
        try:
            recovery.lock_index(repository)
            receipt = _attempt(repository, proposal, approved)
        except BaseException:
            recovery.recover(repository)
            raise
        try:
            recovery.recover(repository)
        except (CallboardError, OSError) as error:
            why = str(error).removesuffix(".")
            return evolve(receipt, reason=f"{receipt.reason} {why}. The next use tries again.")
        return receipt


def open_repository(root: str | os.PathLike[str]) -> Repository:
    """For readers. It waits for a writer that is at work, and recovers from one that has died."""
    if aside_of(repository := Repository.at(root)).exists():
        with recovery.guarded(repository):
            pass
    return repository


def _attempt(repository: Repository, proposal: Proposal, approved: bool) -> Receipt:
    aside = aside_of(repository)
    with ExitStack() as stack:
        build = building.Build(repository, aside, proposal, stack)
        mode = authority.read(repository.root, proposal.authority).mode
        if not isinstance(clear := judging.judge(repository, proposal, mode), Clear):
            return clear
        if mode == "preview" or (mode == "manual" and not approved):
            raise InvalidInputError(f"The mode has become {mode}, so nothing was written.")
        if not proposal.identity:
            raise InvalidInputError(NO_IDENTITY)
        identity = dict(zip(_ROLES, proposal.identity, strict=True))
        present = {each.path: clear.present.get(each.path) for each in clear.writes}
        tree = build.tree(clear).output()
        # It only adds an object, and may wait long for a signature, so it does not keep the guard.
        committing = evolve(repository, holding=()).start(
            "commit-tree",
            *build.signing,
            "-p",
            proposal.base,
            tree,
            "-m",
            f"{proposal.subject}\n\n{judging.TRAILER}: {proposal.digest}",
            **identity,
        )
        stack.enter_context(committing)
        indexing = building.next_index(repository, aside / "next-index", tree, present)
        stack.enter_context(indexing)
        move = stack.enter_context(repository.moving(proposal.subject, **identity))
        build.finish()
        intent = Intent(clear.branch, proposal.base, committing.output(), present)
        intent.save(aside)
        indexing.output()

        if not move.lock(intent.branch, intent.old, intent.new):
            if repository.head() == (intent.old, intent.branch):
                move.running.output()  # It raises, with Git's own reason.
            move.running.output(ok=(128,))
            (aside / "intent").unlink()  # Git has let go, so any lock now is someone else's.
            return judging.conflict(repository, proposal, mode)
        if repository.head()[1] != intent.branch:
            (aside / "intent").unlink()
            raise InvalidInputError("The branch was switched meanwhile, so nothing was written.")
        return _land(repository, move, intent, mode)


def _land(repository: Repository, move: BranchMove, intent: Intent, mode: Mode) -> Receipt:
    aside, reason = aside_of(repository), "Committed."
    recovery.note_branch_locks(repository, intent)
    if not recovery.holds_index(repository):
        raise CallboardError("Our lock on Git's index was removed, so nothing was written.")
    (aside / "next-index").replace(repository.private / "index")
    sync_folder(repository.private)
    try:
        move.commit()
    except CallboardError:
        if repository.git("rev-parse", intent.branch) != intent.new:
            raise
    try:
        for path in recovery.move_in(repository, aside / "files", intent, intent.present):
            reason += f" Your edit of {path}, made meanwhile, is kept."
        (aside / "intent").unlink()
    except OSError:
        pass  # The intent stays, so the recovery that follows tries again, and says if it fails.
    undo = f"git revert {intent.new}"
    return Receipt("committed", mode, reason, intent.old, intent.new, tuple(intent.present), undo)
