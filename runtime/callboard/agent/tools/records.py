"""The two tools that a user's `Records` give a model."""

from functools import cache, partial
from typing import Any

from pydantic import BaseModel, Field, create_model

from callboard.agent.policy import Effect
from callboard.agent.tools.jobs import Cursor
from callboard.agent.tools.tool import Arguments, Caller, Reply, Tool, as_data, page_of
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.scopes import off_loop
from callboard.writeback.ops import SubmitPlan
from callboard.writeback.records import Records, Update
from callboard.writeback.values import Proposal, Receipt


class Status(Arguments):
    cursor: Cursor = 0


def told(receipt: Receipt) -> str:
    rows = [f"{receipt.status} (mode {receipt.mode}). {receipt.reason}"]
    if receipt.commit:
        rows.append(f"Commit: {receipt.commit}")
    if receipt.changed:
        rows.append(f"Changed: {', '.join(receipt.changed)}")
    if receipt.undo:
        rows.append(f"Undo: {receipt.undo}")
    if receipt.status == "preview":
        rows.append(f"\n{receipt.proposal}")
    return "\n".join(rows)


def committing(caller: Caller, args: BaseModel) -> Effect:
    """The repository's owner says what may be written, so only `read-only` stands in the way."""
    return Effect("granted", "Commit a plan, as the repository's authority file allows.")


async def submit(caller: Caller, proposal: Proposal) -> Receipt:
    return await caller.call(SubmitPlan(session=caller.session, proposal=proposal))


@cache
def tools_of(records: Records) -> tuple[Tool[Any], ...]:
    name = records.name
    # A field for each kind, since clients refuse or mangle a union.
    fields: dict[str, Any] = {kind.name: (kind.model | None, None) for kind in records.kinds}
    sha256 = Field(default=None, description=f"To update a record: its hash, from {name}_status.")
    change = create_model("Change", __base__=Arguments, sha256=(str | None, sha256), **fields)
    plan = create_model(
        "Plan",
        __base__=Arguments,
        base=(str, Field(description=f"The revision from {name}_status.")),
        changes=(list[change], Field(min_length=1, description="Each has one kind of record.")),  # type: ignore[valid-type]
    )

    async def status(caller: Caller, args: Status) -> Reply:
        found = await off_loop(partial(records.standing, caller.cwd))
        rows = page_of([f"{p} {h}" for p, h in found.hashes.items()], args.cursor, f"{name}_status")
        text = f"Revision {found.revision}; mode {found.mode}. {found.note}\n{rows}"
        return Reply(text.strip(), as_data(found))

    async def apply(caller: Caller, args: Any) -> Reply:
        changes: list[BaseModel | Update] = []
        for number, each in enumerate(args.changes):
            given = [record for kind in fields if (record := getattr(each, kind)) is not None]
            if len(given) != 1:
                raise InvalidInputError(f"changes.{number} needs one of: {', '.join(fields)}.")
            changes.append(Update(given[0], each.sha256) if each.sha256 else given[0])
        writes = records.writes(changes)
        proposal = await off_loop(partial(records.propose, writes, args.base, caller.cwd))
        receipt = await submit(caller, proposal)
        return Reply(told(receipt), as_data(receipt))

    paths = ", ".join(kind.path for kind in records.kinds)
    looking = f"The revision and write mode of the {name} repository, and each record's hash."
    writing = f"Write records ({paths}) as one Git commit. Only a receipt shows that it was saved."
    return (
        Tool(f"{name}_status", looking, Status, status, name, repeatable=True),
        Tool(f"{name}_apply", writing, plan, apply, name, repeatable=True, effect=committing),
    )
