"""Text as a model may see it. The owner blanks it, since only the owner knows every secret."""

import re
from dataclasses import replace
from typing import Unpack

from attrs import evolve

from callboard.agents.conversations.values import Edit, Message, ToolCall
from callboard.jobs.commands import fingerprints
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.output import files
from callboard.jobs.output.ops import Reading, read_page
from callboard.jobs.output.service import Outputs
from callboard.jobs.output.values import OutputPage
from callboard.jobs.state import Job
from callboard.kernel import api_keys, secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden

_MARGIN_BYTES = 4096
_GAP = re.compile(r"(\n?\[\.\.\. [^\n\]]{1,200} \.\.\.\]\n)")


def blank_message(message: Message) -> Message:
    blank, native = secrets.blank, message.native
    return replace(
        message,
        text=blank(message.text),
        card=blank(message.card),
        calls=tuple(ToolCall(call.id, call.name, blank(call.arguments)) for call in message.calls),
        edits=tuple(Edit(blank(edit.path), blank(edit.diff)) for edit in message.edits),
        # A provider takes its reasoning back whole or not at all.
        native=native if native == blank(native or "") else None,
    )


def blank_output(core: Core, job: Job, text: str, *, cut_before: bool, cut_after: bool) -> str:
    """Each gap that the cap has left is a cut too."""
    core.service(PrivateFiles).learn_secrets(job, text)
    parts = _GAP.split(text)
    for place in range(0, len(parts), 2):
        parts[place] = secrets.blank_part(
            parts[place],
            cut_before=cut_before or place > 0,
            cut_after=cut_after or place < len(parts) - 1,
        )
    return "".join(parts)


@operation("conversation.show_output", reads=True)
async def show_output(
    core: Core, *, job: Name, hidden: Hidden = None, **reading: Unpack[Reading]
) -> OutputPage:
    """A page of a job's cleaned output, with secrets blanked."""
    reading["raw"] = False
    record, is_later = core.entities.get(Job, job), reading["cursor"] or reading["tail"]
    _learn_around(core, record, reading["attempt"] or record.attempt, reading["cursor"])
    blank = core.service(PrivateFiles).blanking(record) if reading["grep"] else None
    page = await read_page(core, job, reading, blank)
    _learn_around(core, record, page.attempt, page.cursor)
    text = blank_output(core, record, page.text, cut_before=bool(is_later), cut_after=not page.done)
    return evolve(page, text=text)


def _learn_around(core: Core, job: Job, attempt: int, edge: int) -> None:
    """A withheld key is recognised only when whole."""
    base = core.service(Outputs).base(f"{job.id}.{attempt}")
    around = files.read(base, max(0, edge - _MARGIN_BYTES), 2 * _MARGIN_BYTES)
    printed = b"".join(chunk.data for chunk in around).decode(errors="replace")
    core.service(PrivateFiles).learn_secrets(job, printed)


@operation("conversation.fingerprints")
async def get_fingerprints(core: Core, *, hidden: Hidden = None) -> str:
    """What recognises the owner's keys and secrets, in text that is too long to send to it."""
    return fingerprints.take([*secrets.known(), *api_keys.known()])


@operation("conversation.show_text")
async def show_text(core: Core, *, text: str, hidden: Hidden = None) -> str:
    """The same text, with secrets blanked."""
    return secrets.blank(text)
