"""The part of a session's handle that writes records back to Git."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from callboard.client.client import TrioClient
from callboard.client.parts import SessionPart
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.scopes import off_loop

if TYPE_CHECKING:
    from pydantic import BaseModel

    from callboard.writeback.records import Records, Update
    from callboard.writeback.values import Proposal, Receipt, Standing

R = TypeVar("R")


async def in_thread(_: TrioClient, work: Callable[[], R]) -> R:
    return await off_loop(work)


def _checked(records: Records) -> Records:
    from callboard.writeback.records import Records

    if not isinstance(records, Records):
        raise InvalidInputError(
            f"The first argument is a callboard.writeback.Records, not a {type(records).__name__}."
        )
    return records


def _propose(records: Records, changes: list[BaseModel | Update], base: str, cwd: Path) -> Proposal:
    from callboard.agents.models.model import secrets_of

    proposal = records.propose(changes, base, cwd)
    proposal.refuse_keys(secrets_of())
    return proposal


class WritesBack(SessionPart):
    async def standing(self, records: Records) -> Standing:
        """The revision to plan from, the mode, and the SHA-256 of each of the `records`.

        It submits nothing, though it first finishes a commit that a crash interrupted.

        Raises:
            CallboardError: The repository cannot be read.
        """
        look = partial(_checked(records).standing, Path.cwd())
        return await self._client.on_trio(in_thread, look)

    async def apply(
        self, records: Records, changes: Iterable[BaseModel | Update], *, base: str
    ) -> Receipt:
        """Write records as one commit, if the repository's mode allows. Safe to repeat.

        The receipt says what was written, or why nothing was. Once submitted, a plan goes on
        whether or not this call is cancelled or its process dies.

        Args:
            records: The repository, and the kinds of record that it holds.
            changes: A model for each new record, and an `Update` for each that exists.
            base: The revision that they were planned from, as `standing` gave it.

        Raises:
            InvalidInputError: The plan is refused, as for a path that it may not write.
        """
        from pydantic import BaseModel

        from callboard.writeback.ops import submit_plan

        if isinstance(changes, BaseModel) or not isinstance(changes, Iterable):
            raise InvalidInputError("The changes are a list of records, even if there is only one.")
        propose = partial(_propose, _checked(records), list(changes), base, Path.cwd())
        proposal = await self._client.on_trio(in_thread, propose)
        return await self._client.call(submit_plan(session=self.name, proposal=proposal))
