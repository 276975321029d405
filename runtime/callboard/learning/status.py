"""All that a learner's repository says of itself. Each record is read once, and none is changed."""

from collections.abc import Iterator
from datetime import date, datetime, tzinfo
from pathlib import Path

from attrs import frozen

from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.learning import dates, evidence, files, queue, setup
from callboard.writeback import applying, authority
from callboard.writeback.values import Mode, sha256_of

_DATED = {"review": "reviews", "model": "models", "gap": "knowledge-gaps"}


@frozen
class LearningRecord:
    path: str
    kind: str
    sha256: str
    due_on: date | None = None
    marker: str = ""
    """The line that gives the date."""


@frozen
class LearningStatus:
    root: str
    today: date
    """In the learner's time zone, or else in UTC."""
    revision: str | None
    """The base for a plan. None unless `root` is the root of a Git work tree with a commit."""
    protocol: str | None
    configured_mode: str | None
    mode: Mode
    no_learner: str | None
    """Why this is not a learner's repository, if it is not."""
    missing: list[str]
    """What the setup lacks. Nothing is written until it is empty."""
    notes: list[str]
    files: dict[str, bool]
    goals: list[str]
    records: list[LearningRecord]
    """Reviews, models and gaps: the earliest date first, and those with none last."""
    queue: list[queue.QueueEntry]
    rag: evidence.Evidence
    automation: evidence.Evidence
    unread: list[str]
    """Each file, folder or date that was passed over, and why."""

    @property
    def due(self) -> list[LearningRecord]:
        return [each for each in self.records if each.due_on and each.due_on <= self.today]

    @property
    def upcoming(self) -> list[LearningRecord]:
        return [each for each in self.records if each.due_on and each.due_on > self.today]

    @property
    def no_signal(self) -> list[LearningRecord]:
        return [each for each in self.records if not each.due_on]

    @property
    def hashes(self) -> dict[str, str]:
        return {each.path: each.sha256 for each in self.records}


def inspect(root: Path, now: float) -> LearningStatus:
    root, notes, unread = folder_at(root), list[str](), list[str]()
    # The revision comes first, so that a commit made during the scan is a conflict for a plan.
    revision = revision_of(root, notes)
    granted = authority.read(root, setup.AUTHORITY)
    zone = setup.zone(granted.settings, notes)
    found = _records(root, zone, unread)
    records = sorted(found, key=lambda each: (each.due_on or date.max, each.path))
    return LearningStatus(
        root=str(root),
        today=datetime.fromtimestamp(now, zone).date(),
        revision=revision,
        protocol=files.line(setup.setting(granted.settings, "protocol"), 40) or None,
        configured_mode=files.line(setup.setting(granted.settings, "mode"), 40) or None,
        mode=granted.mode,
        no_learner=setup.why_no_learner(granted.settings),
        missing=setup.missing(root, granted.settings),
        notes=[files.line(note, 400) for note in (*notes, granted.note) if note],
        files={path: files.text_at(root, path) is not None for path in setup.COORDINATION},
        goals=setup.goals(root),
        records=records,
        queue=queue.read(root)[0],
        rag=evidence.rag(root),
        automation=evidence.automation(root),
        unread=unread,
    )


def folder_at(root: Path) -> Path:
    if not root.is_dir():
        raise InvalidInputError(f"{root} is not a folder.")
    return root.resolve()


def revision_of(root: Path, notes: list[str]) -> str | None:
    """If there is none, the reason is added to `notes`."""
    try:
        return applying.open_repository(root).head()[0]
    except (CallboardError, OSError) as error:
        notes.append(str(error))
        return None


def _records(root: Path, zone: tzinfo, unread: list[str]) -> Iterator[LearningRecord]:
    for subject in files.subjects(root, unread):
        for kind, folder in _DATED.items():
            for name in files.names_in(root, f"{subject}/{folder}", unread):
                if not (path := f"{subject}/{folder}/{name}").lower().endswith(".md"):
                    continue
                try:
                    data = files.read_plain(f"{root}/{path}")
                except files.UnreadableError as error:
                    unread.append(f"{path} {error}")
                    continue
                due_on, marker = dates.next_check(text := files.decoded(data), zone) or (None, "")
                if due_on is None and (why := dates.doubt(text)):
                    unread.append(f"{path} {why}")
                yield LearningRecord(path, kind, sha256_of(data), due_on, marker)


def one_file(it: LearningStatus, path: str) -> LearningRecord:
    """A record, a coordination file, or any other file of a subject."""
    if found := [each for each in it.records if each.path == path]:
        return found[0]
    if path not in setup.REQUIRED and not path.startswith("subjects/"):
        raise InvalidInputError(f"{path!r} is neither under subjects/ nor a coordination file.")
    try:
        return LearningRecord(path, "file", sha256_of(files.read(Path(it.root), path)))
    except files.UnreadableError as error:
        raise InvalidInputError(f"{path!r} {error}.") from None
