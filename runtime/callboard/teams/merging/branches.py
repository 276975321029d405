"""Making the integration branch, and keeping a member's worktree in step with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.text import some_of
from callboard.teams.events import INTEGRATION, Integration
from callboard.teams.merging.worktrees import Checkout, holding


def begin(team: str, within: str, origin: str | None) -> Integration:
    """Make the branch, at the HEAD of the repository that holds the folder `within`."""
    here, branch = Checkout(within, team), f"{team}/{INTEGRATION}"
    repository = here.git("rev-parse", "--show-toplevel")
    if (head := here.commit_of("HEAD")) is None:
        raise InvalidInputError(f"{repository} has no commit for {branch} to start from. Make one.")
    if (tip := here.commit_of(f"refs/heads/{branch}")) is None:
        here.git("branch", branch, head)
    elif tip != head:
        raise InvalidInputError(
            f"{repository} already has a branch {branch}, with other work than HEAD. Merge it and "
            "delete it, or give the team another name."
        )
    folder = here.git("rev-parse", "--show-prefix").removesuffix("/")
    return Integration(repository, branch, folder, origin)


def tip_of(integration: Integration) -> str:
    """In full, since a tag of the same name would otherwise win."""
    return f"refs/heads/{integration.branch}"


@contextmanager
def worktree_of(integration: Integration, member: str) -> Iterator[Checkout]:
    """It is made if the member has none."""
    place = integration.worktree_of(member)
    with holding(place.repository, place.path, member, place.branch) as own:
        if not own.path.exists():
            repository = own.at(place.repository)
            if not repository.commit_of(f"refs/heads/{place.branch}"):
                repository.git("branch", "--no-track", place.branch, tip_of(integration))
            repository.git_in_turn("worktree", "add", "--force", own.path, place.branch)
        if own.git("branch", "--show-current") != place.branch:
            raise CallboardError(
                f"{own.path} is not on its branch, {place.branch}. Switch back to that, and bring "
                "your work along."
            )
        (own.path / integration.folder).mkdir(parents=True, exist_ok=True)
        yield own


def ticket_file(own: Checkout) -> Path:
    """It names the unmerged ticket that the worktree's changes are for."""
    return Path(own.git("rev-parse", "--absolute-git-dir"), "callboard-ticket")


def catch_up(integration: Integration, member: str, ticket: str) -> list[str]:
    """Give a member's worktree all the merged work, for `ticket`. Returns what it should know."""
    with worktree_of(integration, member) as own:
        notes, file = [], ticket_file(own)
        if file.exists() and (earlier := file.read_text()) not in ("", ticket):
            notes += _set_aside(integration, own, earlier)
        file.write_text(ticket)
        if not own.is_merging:
            own.commit_all(f"Work on {ticket}")
            own.merge(tip_of(integration), "--ff")
        if conflicts := own.unresolved():
            notes.append(f"Resolve the conflicts that are marked in {some_of(conflicts, 20)}.")
        (own.path / integration.folder).mkdir(parents=True, exist_ok=True)
        return notes


def _set_aside(integration: Integration, own: Checkout, ticket: str) -> list[str]:
    """Work on a ticket that was given up must not be merged along with the next."""
    own.commit_all(f"Unfinished work on {ticket}")
    notes, tip = [], tip_of(integration)
    if last := own.git("rev-list", "-1", "HEAD", f"^{tip}", "--"):
        kept = f"{own.git('branch', '--show-current')}.{ticket}.{last[:7]}"
        own.git_in_turn("branch", "--force", kept, "HEAD")
        notes.append(f"The unmerged work on {ticket} has been moved to the branch {kept}.")
    own.git("reset", "--hard", tip, "--")
    return notes
