import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from attrs import frozen

from callboard.kernel.errors import InvalidInputError

Mode = Literal["safe-auto", "preview", "manual"]
Status = Literal[
    "committed",
    "unchanged",
    "conflict",
    "blocked",
    "preview",
    "requires-approval",
    "denied",
    "refused",
]

MOST_WRITES, MOST_FILE_BYTES = 100, 1 << 20


@dataclass(frozen=True, slots=True)
class Write:
    """`create` needs a free path; `update` needs `sha256`; `replace` is for a derived file."""

    path: str
    content: str
    action: Literal["create", "update", "replace"] = "create"
    sha256: str | None = None


@dataclass(frozen=True, slots=True)
class Proposal:
    root: str
    authority: str
    """The file whose `mode` says what may be done."""
    base: str
    subject: str
    writes: tuple[Write, ...]
    identity: tuple[str, ...] = ()
    """The author's name and address, then the committer's. Empty if Git has none."""

    @property
    def paths(self) -> list[str]:
        return [write.path for write in self.writes]

    @property
    def digest(self) -> str:
        """Of what it would leave in the repository."""
        return sha256_of(repr(sorted((each.path, each.content) for each in self.writes)).encode())

    @property
    def text(self) -> str:
        if len(self.writes) == 1:
            return self.writes[0].content
        return "\n".join(f"### {each.path}\n\n{each.content}" for each in self.writes)

    def refuse_keys(self, keys: Iterable[str]) -> None:
        """It would be saved in the journal and in Git's history."""
        texts = [self.base, self.subject, self.text, *self.paths]
        if any(key in text for key in keys for text in texts):
            raise InvalidInputError("The plan holds a provider's key. Leave it out.")


@frozen
class Receipt:
    """What became of a plan, and why."""

    status: Status
    mode: Mode
    reason: str
    revision: str
    """Of the branch, when the plan was judged. For one that was committed, that is its base."""
    commit: str | None = None
    changed: tuple[str, ...] = ()
    undo: str | None = None
    proposal: str = ""
    plan: str | None = None
    """A leaf for a wait, which settles when the plan is applied or never will be."""
    approval: str | None = None

    @property
    def persisted(self) -> bool:
        """Whether the repository holds the plan's records: it is committed, or unchanged."""
        return self.status in ("committed", "unchanged")


@frozen
class Standing:
    """What a plan needs to know of a repository."""

    root: str
    revision: str
    mode: Mode
    note: str
    """Why the mode is not what the authority file says, if it is not."""
    hashes: dict[str, str]


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
