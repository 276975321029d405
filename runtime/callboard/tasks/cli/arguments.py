"""The arguments that `callboard task` takes in several places."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from callboard.cli.derived import not_empty
from callboard.tasks.handles import RoundOptions


def path(help: str) -> Parameter:
    return Parameter(help=help, validator=not_empty)


def many(help: str) -> Parameter:
    return Parameter(help=f"{help}; repeat it.")


Name = Annotated[str, Parameter(help="The task's name, or a part that no other has.")]
Summary = Annotated[str, Parameter(help="What this round did.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RoundFlags:
    next: Annotated[str | None, Parameter(help="The next step, for someone new.")] = None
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
            next=self.next,
            items=self.item or [],
            drop=self.drop or [],
            decisions=self.decision or [],
            frozen=self.freeze or [],
            blockers=self.blocker or [],
            errors=self.error or [],
            reviews=self.review or [],
            files=self.file or [],
        )


NO_MORE = RoundFlags()
