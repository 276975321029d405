"""Which kind of learning work a request calls for, and what the repository allows next."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from callboard.kernel.errors import InvalidInputError
from callboard.learning import files, setup, status
from callboard.writeback import authority
from callboard.writeback.values import Mode

MOST_INTENT_CHARS = 4000
# English is matched by whole words, and Chinese, which has no spaces, anywhere.
_WORDS = {
    "setup": ("set ?up|install(ing)?|bootstrap|initiali[sz]e", "初始化|安装|设置"),
    "diagnose": (
        "diagnos(e|is|ing)|stuck|root.?cause|hypothes[ie]s|falsify|misconceptions?|knowledge.gaps?",
        "诊断|根因|卡住|做错|不会做|假设|证伪|鉴别",
    ),
    "organize": ("organi[sz](e|ing)|notes?|record", "整理|记录|归纳"),
    "summarize": ("summar(y|ies|i[sz]e|i[sz]ing)|recap|synthesis", "总结|概括"),
    "question": (
        "questions?|quiz(zes)?|practi[cs]e|exercises?|test me",
        "练习|测验|(?<![问主话标])题",
    ),
    "review": ("review(s|ing)?|feedback|grade|answers?", "复习|批改|答案"),
    "source": ("sources?|(text)?books?|pdfs?|materials?|rag", "来源|材料|教材|本书"),
    "model": ("models?|methods?|patterns?", "模型|方法|规律"),
    "maintenance": ("maintenance|maintain|stale|reconcile|automation", "维护|自动化"),
    "tutor": ("tutor|teach|explain|understand", "讲解|教我|解释"),
}
OPERATIONS = tuple(_WORDS)
_NEXT: dict[Mode, str] = {
    "safe-auto": "If something lasting was learned, commit the least that records it.",
    "preview": "learning_apply will show a proposal and save nothing.",
    "manual": "learning_apply will ask a person for approval, and save nothing until it is given.",
}


@frozen
class Route:
    operations: list[str]
    mode: Mode
    reads: list[str]
    next_action: str
    may_write: bool
    """Whether a plan would be committed without asking anyone."""
    reason: str

    @property
    def operation(self) -> str:
        return self.operations[0]


def route(root: Path, intent: str, operations: Iterable[str] = ()) -> Route:
    chosen, why = _choose(intent, [operations] if isinstance(operations, str) else [*operations])
    root, obstacles = status.folder_at(root), list[str]()
    status.revision_of(root, obstacles)
    granted = authority.read(root, setup.AUTHORITY)
    if missing := setup.missing(root, granted.settings):
        obstacles.append(f"Finish setup, which lacks: {', '.join(missing)}.")
    then = f"Nothing can be written yet. {' '.join(obstacles)}" if obstacles else None
    reads = [p for p in (setup.AUTHORITY, "dashboard.md") if files.text_at(root, p) is not None]
    return Route(
        operations=chosen,
        mode=granted.mode,
        reads=reads + setup.goals(root)[:1],
        next_action=f"Help the learner first ({', '.join(chosen)}). {then or _NEXT[granted.mode]}",
        may_write=granted.mode == "safe-auto" and not obstacles,
        reason=f"{why} Nothing was written. {granted.note}".strip(),
    )


def _choose(intent: str, given: list[str]) -> tuple[list[str], str]:
    if len(intent) > MOST_INTENT_CHARS:
        raise InvalidInputError(f"An intent has up to {MOST_INTENT_CHARS:,} characters.")
    if named := [*dict.fromkeys(each.strip().lower() for each in given)]:
        if unknown := [each for each in named if each not in _WORDS]:
            raise InvalidInputError(
                f"There is no operation {unknown[0][:40]!r}. They are: {', '.join(_WORDS)}."
            )
        return named, "The operations are those that were given."
    text = " ".join(unicodedata.normalize("NFKC", intent).lower().split())
    found = [
        name
        for name, (english, chinese) in _WORDS.items()
        if re.search(rf"\b({english})\b|{chinese}", text, re.ASCII)
    ]
    if found:
        return found, "The operations come from the words of the intent."
    return ["organize"], "No word of the intent names an operation, so it is the default."
