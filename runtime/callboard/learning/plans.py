"""GitLearnOS's operations, with its own arguments, and the files that they stand for."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import count
from callboard.learning import files, setup
from callboard.writeback import applying, authority, judging, records
from callboard.writeback.values import Proposal, Receipt, Write

MOST_OPERATIONS = 24
_MOST_TITLE, _MOST_EVENT, _MOST_BODY = 160, 32_000, 65_536
_FOLDERS = {"event": "events", "gap": "knowledge-gaps", "model": "models", "review": "reviews"}
_OLDER = {"expectedBlobSha": "expectedContentSha256", "eventId": "id"}

Base = Annotated[str, Field(alias="baseRevision", description="The revision from learning_status.")]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    _claims_approval: bool = PrivateAttr(False)

    @model_validator(mode="wrap")
    @classmethod
    def _tidy(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Only a person approves, so `approved` counts for nothing."""
        if not isinstance(given, dict):
            return validate(given)
        made = validate({k: v for k, v in given.items() if k != "approved" and v is not None})
        made._claims_approval = bool(given.get("approved"))
        return made

    @property
    def claims_approval(self) -> bool:
        return self._claims_approval


class LearningOperation(Given):
    kind: Literal["event", "gap", "model", "review", "dashboard"] = "event"
    subject: str = Field("", description="A folder under subjects/.")
    id: str = Field("", description="a-z, 0-9 and -. Keep it when you retry.")
    title: str = ""
    body: str = Field("", description="Markdown. Give a date as `Next review: YYYY-MM-DD`.")
    action: Literal["create", "update"] = "create"
    sha256: str = Field(
        "", alias="expectedContentSha256", description="For an update, from learning_status."
    )
    path: str = Field("", description="Optional: it follows from the rest.")
    content: str = Field("", description="For a dashboard, which takes only this: all of the file.")

    @model_validator(mode="before")
    @classmethod
    def _rename(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        for older, name in _OLDER.items():
            if value := given.pop(older, None):
                if given.get(name) not in (None, "", value):
                    raise ValueError(f"{older} and {name} differ; give only {name}")
                given[name] = value
        if isinstance(action := given.get("action"), str):
            given["action"] = action.strip().lower()
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "dashboard":
            _check_text("content", self.content, _MOST_BODY)
            if self.body:
                raise ValueError("a dashboard takes content, not a body")
            if self.subject or self.id or self.title:
                raise ValueError("a dashboard takes no subject, id or title")
        else:
            self._check_record()
        if self.sha256 and not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256.strip()):
            raise ValueError("expectedContentSha256 is 64 hex digits, from learning_status")
        if self.path not in ("", self.target):
            raise ValueError(f"its path is {self.target}; leave path out")
        return self

    def _check_record(self) -> None:
        for name, slug in (("subject", self.subject), ("id", self.id)):
            if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,63}", slug):
                raise ValueError(f"{name} is 1 to 64 of a-z, 0-9 and -, not {slug[:80]!r}")
        _check_text("title", self.title, _MOST_TITLE)
        if self.title.splitlines() != [self.title]:
            raise ValueError("title is one line")
        if self.content:
            raise ValueError("only a dashboard takes content; give a body")
        _check_text("body", self.body, _MOST_EVENT if self.kind == "event" else _MOST_BODY)
        if self.kind == "event" and self.action == "update":
            raise ValueError("an event cannot be updated; record a new one")
        if (self.action == "update") != bool(self.sha256):
            raise ValueError("give expectedContentSha256 with the action update, and only with it")

    @property
    def target(self) -> str:
        if self.kind == "dashboard":
            return "dashboard.md"
        return f"subjects/{self.subject}/{_FOLDERS[self.kind]}/{self.id}.md"

    @property
    def write(self) -> Write:
        sha256 = self.sha256.strip().lower() or None
        if self.kind == "dashboard":
            action: Any = "update" if sha256 else "replace"
            return Write(self.target, records.as_file(self.content), action, sha256)
        id = f"`{self.id}`" if self.kind == "event" else self.id
        text = f"# {self.title.strip()}\n\n{self.kind.title()} ID: {id}\n\n{self.body.strip()}"
        return Write(self.target, records.as_file(text), self.action, sha256)


def _check_text(name: str, text: str, most: int) -> None:
    if not text.strip() or len(text) > most:
        raise ValueError(f"{name} has 1 to {most:,} characters, not all blank")


class LearningPlan(Given):
    base: Base
    operations: list[LearningOperation] = Field(min_length=1, max_length=MOST_OPERATIONS)


def plan_of(operations: list[Any], base: str) -> LearningPlan:
    try:
        return LearningPlan.model_validate({"baseRevision": base, "operations": operations})
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise InvalidInputError(f"{'; '.join(faults)}.") from None


def propose(root: Path, plan: LearningPlan) -> Proposal | Receipt:
    """A receipt if the setup gate blocks it."""
    repository = applying.open_repository(root)
    root, writes = repository.root, [each.write for each in plan.operations]
    subject = f"learn: apply {count(len(writes), 'learning operation')}"
    proposal = records.propose(root, setup.AUTHORITY, plan.base, subject, writes)
    judging.check_form(proposal)
    granted = authority.read(root, setup.AUTHORITY)
    if missing := setup.missing(root, granted.settings):
        reason = f"Nothing was written. Setup lacks: {', '.join(missing)}. {granted.note}".strip()
        return Receipt(
            "blocked", granted.mode, reason, repository.head()[0], proposal=proposal.text
        )
    for each in plan.operations:
        if each.kind != "dashboard" and not (root / "subjects" / each.subject).is_dir():
            known = ", ".join(path.split("/")[1] for path in files.subjects(root, []))
            raise InvalidInputError(
                f"There is no subject {each.subject!r}. The subjects are: {files.line(known, 600)}."
            )
    return proposal
