"""The arguments that `callboard task` takes in several places."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from callboard.tasks.handles import RoundOptions


def _a_path(_: object, given: str | list[str] | tuple[str, ...] | None) -> None:
    """An unset shell variable must not come to mean this whole directory."""
    if given is not None and "" in ([given] if isinstance(given, str) else given):
        raise ValueError("A path cannot be empty.")


def path(help: str) -> Parameter:
    return Parameter(help=help, validator=_a_path)


def many(help: str) -> Parameter:
    return Parameter(help=f"{help}; repeat it.")


Name = Annotated[str, Parameter(help="The task's name, or a part that no other has.")]
Next = Annotated[str | None, Parameter(help="The next step, for someone new.")]
Summary = Annotated[str, Parameter(help="What this round did.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Round:
    next: Next = None
    item: Annotated[list[str] | None, many("'TEXT' adds one, and '[x] #3' closes one")] = None
    drop: Annotated[list[int] | None, many("The number of an item to remove")] = None
    decision: Annotated[list[str] | None, many("What was decided")] = None
    freeze: Annotated[list[str] | None, many("A bare fact to freeze")] = None
    blocker: Annotated[list[str] | None, many("What blocks the task")] = None
    error: Annotated[list[str] | None, many("What went wrong")] = None
    review: Annotated[list[str] | None, many("What a review found")] = None
    file: Annotated[list[str] | None, path("A changed file outside the workspace.")] = None

    def options(self) -> RoundOptions:
        return RoundOptions(
            next=self.next, items=self.item or [], drop=self.drop or [],
            decisions=self.decision or [], frozen=self.freeze or [], blockers=self.blocker or [],
            errors=self.error or [], reviews=self.review or [], files=self.file or [],
        )  # fmt: skip


NO_MORE = Round()
