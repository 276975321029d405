"""Lets a request be sent again: its reply is committed with its events, under its token."""

from typing import Any

import orjson

from callboard.kernel.codec import to_wire, wire
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.journal import Journal, Transaction
from callboard.kernel.operations import Operation


class Receipts:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._unsaved: dict[str, tuple[str, str]] = {}

    def find(self, token: str, operation: Operation) -> tuple[Any] | None:
        """The first reply, in a tuple, as it may be None."""
        if (found := self._unsaved.get(token) or self._journal.receipt(token)) is None:
            return None
        op, text = found
        if op != operation.request.op:
            raise InvalidInputError(f"The `once` token {token!r} was already used, for {op}.")
        reply = orjson.loads(text)
        return (None if reply is None else wire.structure(reply, operation.reply),)

    def add(self, token: str, op: str, reply: object, at: float, transaction: Transaction) -> None:
        self._unsaved[token] = (op, text := to_wire(reply))
        transaction.receipts += (token, op, text, at)

    def saved(self, transaction: Transaction) -> None:
        for token in transaction.receipts[::4]:
            del self._unsaved[token]
