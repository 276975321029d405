"""What a check has to say."""

from typing import Literal

from attrs import frozen


@frozen
class Finding:
    check: str
    status: Literal["ok", "note", "fault"]
    detail: str
    mend: str | None = None
