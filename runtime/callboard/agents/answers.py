"""Answers of a given type."""

import json
import re
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from callboard.agents.blame import user_code
from callboard.agents.models.model import ModelError
from callboard.kernel.errors import InvalidInputError

CORRECTIONS = 3


class AnswerType:
    """One for each request, as it counts the corrections."""

    def __init__(self, output: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(output)
            schema = json.dumps(self._adapter.json_schema())
        except PydanticUserError:
            raise InvalidInputError(
                f"`output` must be a type that pydantic can read from JSON, not {output!r}."
            ) from None
        self.instruction = f"End with only JSON, of this schema: {schema}"
        self._corrections = 0

    @user_code()
    def parse(self, text: str) -> Any:
        fenced = re.fullmatch(r"```\w*(.*)```", text.strip(), re.DOTALL)
        return self._adapter.validate_json(fenced[1] if fenced else text)

    def objection(self, text: str) -> str | None:
        """What to tell the model, if its answer does not fit."""
        try:
            self.parse(text)
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, each['loc']))}: {each['msg']}".removeprefix(": ")
                for each in error.errors()[:5]
            )
        else:
            return None
        self._corrections += 1
        if self._corrections > CORRECTIONS:
            raise ModelError(
                f"The answer does not match its type, after {CORRECTIONS} corrections: {problems}"
            )
        return f"That does not fit the schema ({problems}). Give only the JSON."
