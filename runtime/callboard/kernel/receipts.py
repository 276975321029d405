"""Lets a request be sent again: its reply is committed with its events, under its token."""

import hashlib
from typing import Any, Literal, cast

import orjson
from attrs import frozen

from callboard.kernel import api_keys
from callboard.kernel.codec import to_wire, wire
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.journal import Journal, Transaction
from callboard.kernel.operations import Request
from callboard.kernel.schema import checksum

Stage = Literal["decided", "begun", "done"]


@frozen
class Receipt:
    """How far an earlier try got.

    - `decided`: its step is saved. Its effects may still have to be awaited.
    - `begun`: it began something outside the journal that must not be done twice.
    - `done`: it ran to its end.
    """

    stage: Stage
    reply: Any = None


class Receipts:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._unsaved: dict[str, tuple[str, str]] = {}

    def find(self, token: str, request: Request[Any]) -> Receipt | None:
        if (found := self._unsaved.get(token) or self._journal.receipt(token)) is None:
            return None
        op, digest, *stage = found[0].split()
        # Format 1 had no stages, and its digests cover arguments that have since been added to.
        if op != request.op or (stage and digest != _digest(request)):
            raise InvalidInputError(
                f"The `once` token {token!r} was already used, for another {op}."
            )
        reply = orjson.loads(found[1])
        return Receipt(
            cast(Stage, stage[0]) if stage else "decided",
            None if reply is None else wire.structure(reply, request.operation.reply),
        )

    def add(
        self, token: str, request: Request[Any], receipt: Receipt, at: float, into: Transaction
    ) -> None:
        subject, text = f"{request.op} {_digest(request)} {receipt.stage}", to_wire(receipt.reply)
        if receipt.stage == "done":
            text = api_keys.redact(text)  # It may quote files, which nothing has screened.
        self._unsaved[token] = (subject, text)
        into.receipts += (token, subject, text, at, checksum(token, subject, text))

    def saved(self, transaction: Transaction) -> None:
        for token in transaction.receipts[::5]:
            del self._unsaved[token]


def _digest(request: Request[Any]) -> str:
    """Of what the caller chose. A later owner may have more defaults, and other secrets to hide."""
    chosen = request.model_dump_json(exclude_defaults=True, exclude={"hidden"})
    return hashlib.blake2b(chosen.encode(), digest_size=12).hexdigest()
