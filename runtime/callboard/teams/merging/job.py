"""The program that merges one ticket. It exits with 0 only once the integration branch has it."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson
from attrs import asdict, frozen

from callboard.kernel.errors import CallboardError
from callboard.kernel.text import some_of
from callboard.teams.events import Integration
from callboard.teams.merging.branches import ticket_file, tip_of, worktree_of
from callboard.teams.merging.worktrees import Checkout, holding

_SCRATCH = "merge.tmp"
"""No member can have this name."""


@frozen
class Merge:
    integration: Integration
    member: str
    ticket: str
    subject: str
    check: list[str]
    """An argv, or empty."""

    def argv(self) -> list[str]:
        order = orjson.dumps(asdict(self)).decode()
        return [sys.executable, "-P", "-m", "callboard.teams.merging.job", order]

    def run(self) -> None:
        work, branch = self._commit_work(), self.integration.branch
        with self._scratch() as scratch:
            before = scratch.git("rev-parse", "HEAD")
            message = f"Merge {self.ticket}: {self.subject}"
            if conflicts := scratch.merge(work, "--no-ff", "--message", message):
                self._share_merged_work()
                raise CallboardError(
                    f"it conflicts with {branch} in {some_of(conflicts, 20)}. Your worktree has "
                    "both sides, with Git's markers. Edit those files, and complete it again."
                )
            merged = scratch.git("rev-parse", "HEAD")
            if code := self._check(scratch):
                self._share_merged_work()
                raise CallboardError(
                    f"its check failed on the merged result, with exit code {code}. Your worktree "
                    "has that result. Mend it, and complete the ticket again."
                )
            self._advance(scratch, before, merged)
        if merged == before:
            print(f"{self.integration.folder_of(self.member)} had no change that {branch} lacks.")
        with suppress(CallboardError, OSError), worktree_of(self.integration, self.member) as own:
            ticket_file(own).unlink(missing_ok=True)

    def _commit_work(self) -> str:
        with worktree_of(self.integration, self.member) as own:
            if marked := own.unresolved():
                raise CallboardError(
                    f"there are still conflict markers in {some_of(marked, 20)}. Edit those files, "
                    "and complete it again."
                )
            own.commit_all(self.subject)
            return own.git("rev-parse", "HEAD")

    def _share_merged_work(self) -> None:
        """So that the holder sees what went wrong, without a Git command of its own."""
        with worktree_of(self.integration, self.member) as own:
            own.commit_all(self.subject)
            own.merge(tip_of(self.integration), "--ff")

    @contextmanager
    def _scratch(self) -> Iterator[Checkout]:
        """A fresh checkout, so that a check passes by what is committed and by nothing else."""
        place = self.integration.worktree_of(_SCRATCH)
        with holding(place.repository, place.path, self.member, self.integration.branch) as scratch:
            repository, twice = scratch.at(place.repository), ("--force", "--force")
            shutil.rmtree(scratch.path, ignore_errors=True)  # A kill may have left one.
            repository.git_in_turn(
                "worktree", "add", *twice, "--detach", scratch.path, tip_of(self.integration)
            )
            try:
                yield scratch
            finally:
                with suppress(CallboardError):  # The verdict stands, and the next merge clears it.
                    repository.git_in_turn("worktree", "remove", *twice, scratch.path)

    def _check(self, scratch: Checkout) -> int:
        (folder := scratch.path / self.integration.folder).mkdir(parents=True, exist_ok=True)
        return subprocess.call(self.check, cwd=folder) if self.check else 0

    def _advance(self, scratch: Checkout, before: str, merged: str) -> None:
        tip = tip_of(self.integration)
        if where := scratch.git_in_turn("for-each-ref", "--format=%(worktreepath)", tip):
            raise CallboardError(
                f"{self.integration.branch} is checked out in {where}, and moving it would change "
                "that checkout. A person must switch it to another branch, or detach it."
            )
        scratch.git("update-ref", "-m", f"Merge {self.ticket}", tip, merged, before)


def main(order: str) -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    fields = orjson.loads(order)
    merge = Merge(Integration(**fields.pop("integration")), **fields)
    try:
        merge.run()
    except (CallboardError, OSError) as error:
        print(f"{merge.ticket} is not merged: {error}")
        return 1
    print(f"{merge.ticket} is merged into {merge.integration.branch}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
