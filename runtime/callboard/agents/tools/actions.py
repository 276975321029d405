"""The arguments of a tool that has several actions, each of which uses only some of them."""

from collections.abc import Mapping
from typing import ClassVar

from callboard.agents.tools.tool import Arguments
from callboard.kernel.errors import InvalidInputError


class Actions(Arguments):
    takes: ClassVar[Mapping[str, str]]
    """For each action, the names of its arguments. An optional one ends in `?`."""

    action: str

    def check_action(self) -> None:
        """Refuse a call that lacks an argument, or has one that would be dropped."""
        action, names = self.action, self.takes[self.action].split()
        others = [name for name in type(self).model_fields if action not in self._users_of(name)]
        if unused := [name for name in others if name != "action" and self._is_given(name)]:
            homes = (f"{n} goes with the action {' or '.join(self._users_of(n))}" for n in unused)
            raise InvalidInputError(
                f"Nothing was done: {'; '.join(homes)}. "
                f"The action {action} takes ({', '.join(names)})."
            )
        if missing := [name for name in names if name[-1] != "?" and not getattr(self, name)]:
            raise InvalidInputError(f"The action {action} needs {' and '.join(missing)}.")

    def _users_of(self, name: str) -> list[str]:
        return [each for each, its in self.takes.items() if name in its.replace("?", "").split()]

    def _is_given(self, name: str) -> bool:
        """Some models fill in every argument, with an empty value or its default."""
        value = getattr(self, name)
        is_empty = not value and value is not False
        return not is_empty and value != type(self).model_fields[name].default
