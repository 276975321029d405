"""Pending approvals, as a person reads them before answering."""

import unicodedata
from typing import ClassVar

from attrs import frozen

from callboard.approvals.ops import ApprovalInfo, describe
from callboard.approvals.state import Approval
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Request
from callboard.page.nodes import opening


@frozen
class Question:
    id: str
    session: str
    tool: str
    summary: str
    cut: bool
    """Then the page offers Allow only once it has shown the whole, from `page.approval`."""
    asked_at: float
    plan: str | None
    """The plan that it would commit."""


def question_of(info: ApprovalInfo) -> Question:
    start = opening(info.summary)
    cut = start != info.summary
    return Question(info.id, info.session, info.tool, visible(start), cut, info.asked_at, info.plan)


def visible(text: str) -> str:
    """A character that hides or reorders others would let one command pass for another."""
    hidden = (c for c in {*text} - {"\n", "\t"} if unicodedata.category(c) in ("Cc", "Cf"))
    return text.translate({ord(c): c.encode("unicode_escape").decode() for c in hidden})


class ReadSummary(Request[str]):
    """The whole of what an approval would allow."""

    op: ClassVar[str] = "page.approval"
    id: Name


def read_summary(core: Core, request: ReadSummary) -> str:
    return visible(describe(core.entities.get(Approval, request.id)).summary)
