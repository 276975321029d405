"""A plan as a person reads it: how each file would differ from what the plan's base has."""

from callboard.agents.approvals.text import visible
from callboard.kernel import diffs
from callboard.kernel.errors import InvalidInputError
from callboard.writeback.git import COMMIT_ID, Repository
from callboard.writeback.judging import as_written
from callboard.writeback.values import Proposal

_MOST_SHOWN = 4 << 20


def question(proposal: Proposal) -> str:
    """Each line of content is marked, so that none can pass for another file's heading."""
    rows = [f"Commit to {visible(proposal.root)}, on {proposal.base[:12]}: {proposal.subject}"]
    for write, diff in zip(proposal.writes, changes(proposal), strict=True):
        rows.append(f"\n{write.action.capitalize()} {write.path}\n{diff}")
    if len(text := "\n".join(rows)) > _MOST_SHOWN:
        raise InvalidInputError("The plan is too long to show to a person whole. Split it.")
    return text


def changes(proposal: Proposal) -> list[str]:
    """A diff for each write. Raises `CallboardError` if the base cannot be read."""
    before = _at_base(proposal)
    return [
        "\n".join(map(visible, diffs.marked(before.get(write.path, ""), write.content)))
        or ("(no change)" if write.path in before else "(an empty file)")
        for write in proposal.writes
    ]


def _at_base(proposal: Proposal) -> dict[str, str]:
    if not COMMIT_ID.fullmatch(proposal.base):
        raise InvalidInputError("The plan's base is not a full commit id.")
    repository, texts = Repository.at(proposal.root), {}
    listed = repository.git("ls-tree", "-z", proposal.base, "--", *proposal.paths)
    for entry in listed.split("\0")[:-1]:
        facts, _, path = entry.partition("\t")
        _, kind, blob = facts.split()
        if kind == "blob":
            done = repository.start("cat-file", "blob", blob).finish()
            if done.returncode:
                raise InvalidInputError(f"Git cannot read {path} at {proposal.base[:12]}.")
            texts[path] = as_written(done.stdout).decode(errors="backslashreplace")
    return texts
