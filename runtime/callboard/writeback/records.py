"""What a user declares: the kinds of record that a repository holds, and how each is written."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from string import Formatter
from typing import Any, Generic, TypeVar

from attrs import field, frozen
from pydantic import BaseModel

from callboard.kernel.errors import InvalidInputError
from callboard.writeback import applying, authority, git, judging
from callboard.writeback.values import Proposal, Standing, Write, sha256_of

M = TypeVar("M", bound=BaseModel)


@frozen
class Kind(Generic[M]):
    """`path` names fields of the model, as in `decisions/{id}.md`. Each fills part of one name."""

    model: type[M]
    path: str
    render: Callable[[M], str]
    updatable: bool = field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if unknown := [name for name in self._fields if name not in self.model.model_fields]:
            raise InvalidInputError(
                f"{self.path!r} names {unknown[0]!r}, not a field of its model."
            )
        if not all(map(judging.is_segment, self.glob.replace("*", "x").split("/"))):
            raise InvalidInputError(f"{self.path!r} is not a plain path in the repository.")

    @property
    def _fields(self) -> list[str]:
        return [name for _, name, _, _ in Formatter().parse(self.path) if name is not None]

    @property
    def name(self) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", self.model.__name__).lower()

    @property
    def glob(self) -> str:
        return re.sub(r"(\{[^}]*\})+", "*", self.path)

    def write(self, record: M, sha256: str | None) -> Write:
        if sha256 is not None and not self.updatable:
            raise InvalidInputError(f"A {self.name} cannot be updated. Add a new one.")
        values = {name: getattr(record, name) for name in self._fields}
        if (path := self.path.format(**values)).count("/") != self.glob.count("/"):
            raise InvalidInputError(
                f"{path[:200]!r} does not fit {self.path}: a field has a slash."
            )
        action: Any = "create" if sha256 is None else "update"
        return Write(path, as_file(self.render(record)), action, sha256 and sha256.strip().lower())


def as_file(text: str) -> str:
    """With line feeds alone, and one at the end. Git's own settings decide the work tree's."""
    return re.sub(r"\r\n?", "\n", text).removesuffix("\n") + "\n"


@frozen
class Update:
    """A new form for a record whose file now has that SHA-256."""

    record: BaseModel
    sha256: str


def _kinds(given: Iterable[Kind[Any]]) -> tuple[Kind[Any], ...]:
    return tuple(given)


@frozen(eq=False)
class Records:
    """Give it to `session.apply`, or to an agent among its tools: `NAME_status`, `NAME_apply`."""

    name: str
    kinds: tuple[Kind[Any], ...] = field(converter=_kinds)
    root: str | os.PathLike[str] = field(default=".", kw_only=True)
    authority: str = field(default=authority.DEFAULT, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,40}", self.name):
            raise InvalidInputError(
                f"{self.name!r} cannot begin a tool's name. Use a-z, 0-9 and _."
            )
        if not self.kinds or len({kind.name for kind in self.kinds}) < len(self.kinds):
            raise InvalidInputError("Records need at least one kind, each with a model of its own.")

    def writes(self, changes: Iterable[BaseModel | Update]) -> list[Write]:
        kinds, writes = {kind.model: kind for kind in self.kinds}, []
        for each in changes:
            record, sha256 = (
                (each.record, each.sha256) if isinstance(each, Update) else (each, None)
            )
            if (kind := kinds.get(type(record))) is None:
                raise InvalidInputError(f"{self.name} has no kind for a {type(record).__name__}.")
            writes.append(kind.write(record, sha256))
        return writes

    def propose(self, writes: list[Write], base: str, cwd: Path) -> Proposal:
        subject = f"{self.name}: write {len(writes)} record{'s' * (len(writes) != 1)}"
        return propose(cwd / self.root, self.authority, base, subject, writes)

    def standing(self, cwd: Path) -> Standing:
        applying.finish_interrupted(repository := git.Repository.at(cwd / self.root))
        root, hashes = repository.root, {}
        revision, granted = repository.head()[0], authority.read(root, self.authority)
        for path in sorted(p for kind in self.kinds for p in root.glob(kind.glob)):
            if path.is_file() and path.resolve() == path and str(path).isprintable():
                hashes[str(path.relative_to(root))] = sha256_of(path.read_bytes())
        return Standing(str(root), revision, granted.mode, granted.note, hashes)


def propose(root: Path, authority: str, base: str, subject: str, writes: list[Write]) -> Proposal:
    """It runs Git, in the caller's process, to learn whom the commit will be by."""
    root = root.resolve()
    return Proposal(
        str(root), authority, base.strip().lower(), subject, (*writes,), git.identity(root)
    )
