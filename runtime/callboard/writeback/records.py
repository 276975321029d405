"""What a user declares: the kinds of record that a repository holds, and how each is written."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Generic, TypeVar

from attrs import field, frozen
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.oserrors import explained
from callboard.kernel.text import count
from callboard.writeback import applying, authority, git, judging
from callboard.writeback.values import Proposal, Standing, Write

M = TypeVar("M", bound=BaseModel)

_FIELD = re.compile(r"\{(\w+)\}")


@frozen
class Kind(Generic[M]):
    """One kind of record: `Kind(model, path, render, updatable=True)`.

    `path` names fields of the pydantic `model`, as in `decisions/{id}.md`. Each fills part of one
    name, so its value has no slash. A name has letters, digits, spaces and `_ . , + = @ ( ) -`, and
    starts with a letter, a digit or `_`.

    `render` gives a record's text, and must give the same each time. It runs in a thread of your
    process, and if it raises, the plan is refused. The text is written as UTF-8, with a final line
    feed; Git's settings decide the line endings in the work tree.
    """

    model: type[M]
    path: str
    render: Callable[[M], str]
    updatable: bool = field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        is_model = isinstance(self.model, type) and issubclass(self.model, BaseModel)
        if not (is_model and isinstance(self.path, str) and callable(self.render)):
            raise InvalidInputError(
                "A kind takes a pydantic model's class, a path such as 'notes/{id}.md', and a "
                "function that gives a record's text."
            )
        for name in _FIELD.findall(self.path):
            if name not in self.model.model_fields:
                raise InvalidInputError(f"{self.path!r} names {name!r}, not a field of its model.")
        if not _is_plain(_FIELD.sub("x", self.path)):
            raise InvalidInputError(
                f"{self.path!r} is not a plain path in the repository, with fields as {{name}}."
            )

    @property
    def name(self) -> str:
        """Its model's name in snake case, as the tools call it."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", self.model.__name__).lower()

    @property
    def glob(self) -> str:
        """The pattern that its records' paths match."""
        return re.sub(r"\*+", "*", _FIELD.sub("*", self.path))

    def holds(self, path: str) -> bool:
        """Whether `path` could be that of a record of this kind, whatever its case."""
        same_depth = path.count("/") == self.path.count("/")
        return same_depth and fnmatchcase(path.casefold(), self.glob.casefold())

    def path_of(self, record: M) -> str:
        """Where `record` is written.

        Raises:
            InvalidInputError: One of its fields cannot be part of a file's name.
        """

        def fill(place: re.Match[str]) -> str:
            value = to_jsonable_python(getattr(record, place[1]), serialize_unknown=True)
            if not isinstance(value, str | int) or value == "" or "/" in str(value):
                raise InvalidInputError(
                    f"The {place[1]} of a {self.name} is part of a name in {self.path}, so it is "
                    f"text or a whole number, with no slash; not {repr(value)[:100]}."
                )
            return str(value)

        return _FIELD.sub(fill, self.path)

    def content_of(self, record: M) -> str:
        """The text of the file of `record`.

        Raises:
            InvalidInputError: The renderer raised, or gave no text.
        """
        try:
            text: object = self.render(record)
        except Exception as error:  # The user's code, on a model's input: it must not end the loop.
            raise InvalidInputError(
                f"The renderer of {self.name} raised {type(error).__name__}: {str(error)[:500]}"
            ) from error
        if not isinstance(text, str):
            raise InvalidInputError(
                f"The renderer of {self.name} gave a {type(text).__name__}, not text."
            )
        return as_file(text)


def _is_plain(path: str) -> bool:
    return all(map(judging.is_segment, path.split("/")))


def as_file(text: str) -> str:
    """With line feeds alone, and one at the end. Git's own settings decide the work tree's."""
    return re.sub(r"\r\n?", "\n", text).removesuffix("\n") + "\n"


@frozen
class Update:
    """A new form for a record whose file now has that SHA-256."""

    record: BaseModel
    sha256: str

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"\s*[0-9a-fA-F]{64}\s*", str(self.sha256)):
            raise InvalidInputError("An update needs the file's SHA-256, as 64 hex digits.")


def _kinds(given: Iterable[Kind[Any]]) -> tuple[Kind[Any], ...]:
    kinds = tuple(given) if isinstance(given, Iterable) else ()
    if not kinds or not all(isinstance(each, Kind) for each in kinds):
        raise InvalidInputError("Records need a list of at least one Kind.")
    return kinds


@frozen(eq=False)
class Records:
    """The kinds of one repository: `Records(name, kinds, root=".", authority="writeback.yml")`.

    Give it to `session.apply`, or to an agent among its tools: `NAME_status`, `NAME_apply`.

    `root` is the top of the work tree, relative to the caller's or the agent's folder. `authority`
    names the file there that sets the mode: `writeback.yml` or `gitlearnos.yml`, with an optional
    prefix as in `notes.writeback.yml`.
    """

    name: str
    kinds: tuple[Kind[Any], ...] = field(converter=_kinds)
    root: str | os.PathLike[str] = field(default=".", kw_only=True)
    authority: str = field(default=authority.DEFAULT, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,40}", self.name):
            raise InvalidInputError(
                f"{self.name!r} cannot begin a tool's name. Use a-z, 0-9 and _."
            )
        if len({kind.name for kind in self.kinds} - {"sha256"}) < len(self.kinds):
            raise InvalidInputError("Each kind's model needs a name of its own, and not Sha256.")
        authority.check_name(self.authority)

    def propose(self, changes: Iterable[BaseModel | Update], base: str, cwd: Path) -> Proposal:
        """The files that `changes` would write on the revision `base`. It writes nothing.

        It runs Git and blocks. A relative `root` is taken from `cwd`.
        """
        writes = [self._write(each) for each in changes]
        subject = f"{self.name}: write {count(len(writes), 'record')}"
        return propose(cwd / self.root, self.authority, base, subject, writes)

    def _write(self, change: BaseModel | Update) -> Write:
        record = change.record if isinstance(change, Update) else change
        kind = next((each for each in self.kinds if each.model is type(record)), None)
        if kind is None:
            raise InvalidInputError(f"{self.name} has no kind for a {type(record).__name__}.")
        path, content = kind.path_of(record), kind.content_of(record)
        if not isinstance(change, Update):
            return Write(path, content)
        # Any kind counts, since patterns may overlap.
        if fixed := [each for each in self.kinds if not each.updatable and each.holds(path)]:
            raise InvalidInputError(
                f"{path[:200]!r} is a path of {fixed[0].name}, which cannot be updated. "
                "Add a new record."
            )
        return Write(path, content, "update", change.sha256.strip().lower())

    def standing(self, cwd: Path) -> Standing:
        """As `session.standing`, but it blocks. A relative `root` is taken from `cwd`."""
        with explained(f"read the {self.name} repository"):
            repository = applying.open_repository(cwd / self.root)
            root, revision = repository.root, repository.head()[0]
            hashes = self._hashes(root)
        granted = authority.read(root, self.authority)
        return Standing(str(root), revision, granted.mode, granted.note, hashes)

    def _hashes(self, root: Path) -> dict[str, str]:
        hashes = {}
        for path in sorted({each for kind in self.kinds for each in root.glob(kind.glob)}):
            name = str(path.relative_to(root))
            if _is_plain(name) and path.is_file() and path.resolve() == path:
                with path.open("rb") as file:
                    hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return hashes


def propose(root: Path, authority: str, base: str, subject: str, writes: list[Write]) -> Proposal:
    """It runs Git, in the caller's process, to learn whom the commit will be by."""
    if not isinstance(base, str):
        raise InvalidInputError(f"A base is a commit's id, as text; not a {type(base).__name__}.")
    root = root.resolve()
    return Proposal(
        str(root), authority, base.strip().lower(), subject, (*writes,), git.identity(root)
    )
