"""As much of a job's output or result as a digest has room for."""

import re

from attrs import frozen

from callboard.agents.conversations.showing import blank_output
from callboard.jobs.output import files, pages
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.state import Job
from callboard.kernel import api_keys, previews, secrets
from callboard.kernel.core import Core

_WINDOW_BYTES = 1 << 14
CUT = "> …"


def quoted(text: str) -> str:
    """So that nothing in it can pass for a line of ours, or a person's."""
    return "\n".join(f"> {line}" for line in text.splitlines())


@frozen
class Excerpt:
    data: bytes
    """Quoted, with secrets blanked."""
    is_whole: bool = True

    def within(self, room: int) -> str:
        """Its end, which begins with `CUT` unless it is all there is."""
        if self.is_whole and len(self.data) <= room:
            return self.data.decode()
        return CUT + re.sub(r"\A\n?>? ?", "", self.data[-room:].decode(errors="ignore"))


def excerpt_of(core: Core, job: Job) -> Excerpt:
    """Of what it has printed so far; or with nothing printed, of a function's result."""
    base, final = core.service(Outputs).base(job.attempt_name), final_size(job, job.attempt)
    if size := files.measure(base).size if final is None else final:
        view, is_cut = pages.View(), size > _WINDOW_BYTES
        tail = pages.tail(view, _WINDOW_BYTES, _WINDOW_BYTES, base=base, final=final, lines=False)
        text = blank_output(
            core, job, api_keys.redact(tail.text), cut_before=is_cut, cut_after=final is None
        )
        return Excerpt(quoted(text).encode(), not is_cut)
    result = job.ending and job.ending.result
    if not result or result == "null":
        return Excerpt(b"")
    if len(result) > _WINDOW_BYTES:
        return Excerpt(b"", is_whole=False)
    text = previews.as_text(result)
    return Excerpt(quoted(secrets.blank(api_keys.redact(text))).encode(errors="replace"))


def fair_share(sizes: list[int], room: int) -> int:
    """The most that each may have, when those that need less leave the rest to the others."""
    for served, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - served)):
            return share
        room -= size
    return max(sizes, default=0)
