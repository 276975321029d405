"""The two tools that a user's `Records` give a model."""

from functools import lru_cache, partial
from typing import Any

from pydantic import BaseModel, Field, create_model

from callboard.agents.policy import Effect
from callboard.agents.tools.tool import (
    PAGE_BYTES,
    Arguments,
    Reply,
    Tool,
    ToolContext,
    as_data,
    broken_off,
    fitting,
    more,
    page_of,
    text_page,
)
from callboard.jobs.tools import Cursor
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.scopes import off_loop
from callboard.kernel.text import some_of
from callboard.writeback.ops import submit_plan
from callboard.writeback.records import Records, Update
from callboard.writeback.values import Proposal, Receipt


class StandingArguments(Arguments):
    cursor: Cursor = 0


def told(receipt: Receipt, paged_by: str | None = None) -> str:
    """`paged_by` is the tool, if it takes a `cursor` to the rest of a long preview."""
    rows = [f"{receipt.status} (mode {receipt.mode}). {receipt.reason}"]
    if receipt.commit:
        rows.append(f"Commit: {receipt.commit}")
    if receipt.changed:
        shown = fitting(receipt.changed, PAGE_BYTES // 2)
        rows.append(f"Changed: {some_of(receipt.changed, len(shown))}")
    if receipt.undo:
        rows.append(f"Undo: {receipt.undo}")
    if receipt.status == "preview":
        room = PAGE_BYTES - len(rows[0].encode())
        rows.append(f"\n{part_of(receipt.proposal, 0, paged_by, room)}")
    return "\n".join(rows)


def part_of(proposal: str, cursor: int, paged_by: str | None, room: int = PAGE_BYTES) -> str:
    page, onward = text_page(proposal, cursor, width=500, room=room)
    if onward is None:
        return page
    if paged_by:
        return broken_off(page) + more(paged_by, onward)
    return (
        f"{broken_off(page)}[{len(proposal) - len(page):,} more characters. Preview fewer records "
        "at a time to see them; a program has them all in the receipt's `proposal`.]"
    )


def read_on(ctx: ToolContext, proposal: Proposal, cursor: int, tool: str) -> Reply:
    """It is never submitted: the mode may have changed since the first page."""
    proposal.refuse_keys(ctx.secrets)
    page = part_of(proposal.text, cursor, tool)
    return Reply(f"Nothing was written. The proposal goes on:\n\n{page}")


def committing(ctx: ToolContext, args: BaseModel) -> Effect:
    """The repository's owner says what may be written, so only `read-only` stands in the way."""
    return Effect("granted", "Commit a plan, as the repository's authority file allows.")


async def submit(ctx: ToolContext, proposal: Proposal) -> Receipt:
    proposal.refuse_keys(ctx.secrets)
    return await ctx.client.call(submit_plan(session=ctx.session, proposal=proposal))


@lru_cache(maxsize=64)
def tools_of(records: Records) -> tuple[Tool[Any], ...]:
    name = records.name
    # A field for each kind, since clients refuse or mangle a union.
    # They go by aliases, as a kind may be called `schema` or `copy`, which pydantic has taken.
    fields: dict[str, Any] = {
        f"kind_{number}": (kind.model | None, Field(default=None, alias=kind.name))
        for number, kind in enumerate(records.kinds)
    }
    sha256 = Field(default=None, description=f"To update a record: its hash, from {name}_status.")
    change = create_model("Change", __base__=Arguments, sha256=(str | None, sha256), **fields)
    plan = create_model(
        "Plan",
        __base__=Arguments,
        base=(str, Field(description=f"The revision from {name}_status.")),
        changes=(list[change], Field(min_length=1, description="Each has one kind of record.")),  # type: ignore[valid-type]
        cursor=(Cursor, Field(default=0, description="Only to read on in a long preview.")),
    )

    async def status(ctx: ToolContext, args: StandingArguments) -> Reply:
        found = await off_loop(partial(records.standing, ctx.cwd))
        rows = page_of([f"{p} {h}" for p, h in found.hashes.items()], args.cursor, f"{name}_status")
        text = f"Revision {found.revision}; mode {found.mode}. {found.note}\n{rows}"
        return Reply(text.strip(), as_data(found))

    async def apply(ctx: ToolContext, args: Any) -> Reply:
        changes: list[BaseModel | Update] = []
        for number, each in enumerate(args.changes):
            given = [record for kind in fields if (record := getattr(each, kind)) is not None]
            if len(given) != 1:
                kinds = ", ".join(kind.name for kind in records.kinds)
                raise InvalidInputError(f"changes.{number} needs exactly one of: {kinds}.")
            changes.append(Update(given[0], each.sha256) if each.sha256 else given[0])
        proposal = await off_loop(partial(records.propose, changes, args.base, ctx.cwd))
        if args.cursor:
            return read_on(ctx, proposal, args.cursor, f"{name}_apply")
        receipt = await submit(ctx, proposal)
        return Reply(told(receipt, f"{name}_apply"), as_data(receipt))

    paths = ", ".join(kind.path + " [no updates]" * (not kind.updatable) for kind in records.kinds)
    looking = f"The revision and write mode of the {name} repository, and each record's hash."
    writing = f"Write records ({paths}) as one Git commit. Only a receipt shows that it was saved."
    return (
        Tool(
            f"{name}_status", looking, StandingArguments, status, name, repeatable=True, harm="none"
        ),
        Tool(f"{name}_apply", writing, plan, apply, name, repeatable=True, effect=committing),
    )
