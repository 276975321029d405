"""A tool call of an outside agent's, as its updates have told of it so far."""

from typing import Any

from attrs import Factory, define

from callboard.acp.wire import Json, take

_MOST_PRINTED_CHARS = 1 << 20


@define
class Call:
    id: str
    saved_as: str = ""
    """Its id in the transcript. The agent's own may repeat."""
    name: str = ""
    title: str = ""
    first_title: str = ""
    kind: str = "other"
    status: str = "pending"
    input: Json = Factory(dict)
    output: Any = None
    content: list[Json] = Factory(list)
    diffs: list[Json] = Factory(list)
    """The latest that it had in its content, where a result may since have taken their place."""
    locations: list[Json] = Factory(list)
    meta: Json = Factory(dict)
    printed: str = ""
    """The end of a command's output, from an agent that streams it."""
    has_asked: bool = False
    refusal: str = ""
    """Why it was not permitted, if so."""

    def merge(self, fields: Json) -> None:
        """An update has only what has changed."""
        for name in ("name", "title", "kind", "status"):
            setattr(self, name, take(fields, name, str) or getattr(self, name))
        for name in ("content", "locations"):
            items = [each for each in take(fields, name, list) if isinstance(each, dict)]
            setattr(self, name, items or getattr(self, name))
        self.diffs = [each for each in self.content if each.get("type") == "diff"] or self.diffs
        self.first_title = self.first_title or self.title
        self.input = self.input | take(fields, "rawInput", dict)  # A request may repeat only part.
        self.output = fields.get("rawOutput") or self.output
        self.meta |= (meta := take(fields, "_meta", dict))
        more = take(meta.get("terminal_output_delta"), "data", str)
        self.printed = (self.printed + more)[-_MOST_PRINTED_CHARS:]

    @property
    def has_begun(self) -> bool:
        """Before that, its arguments may still be coming."""
        return self.has_asked or self.status != "pending"

    @property
    def has_ended(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def paths(self) -> list[str]:
        named = (take(each, "path", str) for each in (*self.diffs, *self.locations))
        return list(dict.fromkeys(filter(None, named)))
