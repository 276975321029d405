"""A person's repository, and what a team has made of it."""

from contextlib import contextmanager

from tests.teams.test_worktrees import git


def new_repository(folder):
    git(folder, "init", "--initial-branch=main", "repo")
    (repo := (folder / "repo").resolve()).joinpath("shared").write_text("first\n")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "first")
    return repo


def files_on(repo, branch="t/integration"):
    names = git(repo, "ls-tree", "-r", "--name-only", branch).split()
    return {name: git(repo, "show", f"{branch}:{name}") for name in names}


@contextmanager
def as_the_person_left_it(repo):
    """With work staged, unstaged and untracked, none of which the block may change."""
    (repo / "shared").write_text("staged\n")
    git(repo, "add", "shared")
    (repo / "shared").write_text("unstaged\n")
    (repo / "untracked").touch()

    def state():
        views = ("status --porcelain=v2 --branch", "diff", "diff --cached", "reflog")
        return [git(repo, *each.split()) for each in views]

    before = state()
    yield
    assert state() == before
