"""Lets a request be sent again: its reply is committed with its events, under its token."""

import hashlib
from typing import Any

import orjson

from callboard.kernel.codec import to_wire, wire
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.journal import Journal, Transaction
from callboard.kernel.operations import AnyOperation, Request
from callboard.kernel.schema import checksum


class Receipts:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._unsaved: dict[str, tuple[str, str]] = {}

    def find(self, token: str, request: Request[Any], operation: AnyOperation) -> tuple[Any] | None:
        """The first reply, in a tuple, as it may be None."""
        if (found := self._unsaved.get(token) or self._journal.receipt(token)) is None:
            return None
        op, text = found
        if op != _signature(request):
            raise InvalidInputError(
                f"The `once` token {token!r} was already used, for another {op.split()[0]}."
            )
        reply = orjson.loads(text)
        return (None if reply is None else wire.structure(reply, operation.reply),)

    def add(
        self, token: str, request: Request[Any], reply: object, at: float, transaction: Transaction
    ) -> None:
        op, text = self._unsaved[token] = (_signature(request), to_wire(reply))
        transaction.receipts += (token, op, text, at, checksum(token, op, text))

    def saved(self, transaction: Transaction) -> None:
        for token in transaction.receipts[::5]:
            del self._unsaved[token]


def _signature(request: Request[Any]) -> str:
    digest = hashlib.blake2b(request.model_dump_json().encode(), digest_size=12)
    return f"{request.op} {digest.hexdigest()}"
