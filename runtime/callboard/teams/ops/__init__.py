"""The operations of teams and their boards, and the arguments that all of them take."""

from typing import Annotated

from pydantic import Field

from callboard.jobs.commands.options import Argument
from callboard.kernel.operations import Name
from callboard.sessions.ops import SessionName
from callboard.teams.state import TEXT_CHARS

TeamName = Annotated[
    Name | None,
    Field(description="By default the session's team, or at the command line the only one."),
]
Asker = Annotated[
    SessionName | None, Field(description="The member that asks. With none, a person does.")
]
Check = Annotated[Argument, Field(max_length=TEXT_CHARS)]
"""A shell command. A blank one is none."""
