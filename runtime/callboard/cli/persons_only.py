"""The check that keeps a job from acting as a person."""

from callboard.keeper.processes import is_inside_a_job
from callboard.kernel.errors import CallboardError


def refuse_inside_a_job(doing: str) -> None:
    if is_inside_a_job():
        raise CallboardError(f"{doing} is for a person, and is refused inside a job.")
