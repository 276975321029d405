"""What the agents that a client starts may be. A person says that, on the server's command line."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

from attrs import frozen

from callboard.agents.conversations.values import Permissions
from callboard.jobs.commands import environment
from callboard.kernel import api_keys
from callboard.kernel.errors import InvalidInputError

OWN_LOGIN = ("acp:claude", "acp:codex", "acp:opencode", "acp:gemini")
"""With no `--model`, these are the choices, and they get no key: `job_start` could do as much."""


@frozen
class Delegation:
    models: tuple[str, ...] = ()
    permissions: Permissions = "ask"
    allow: tuple[str, ...] = ()
    pass_keys: tuple[str, ...] = ()

    @property
    def choices(self) -> tuple[str, ...]:
        return self.models or OWN_LOGIN

    def detached(self, secrets: Collection[str], model: str | None) -> Mapping[str, Any]:
        from callboard.agents.background.events import Recipe
        from callboard.agents.background.making import detached

        if (model := model or next(iter(self.models), None)) is None:
            raise InvalidInputError(f"Give a model, one of: {', '.join(self.choices)}.")
        inherited = environment.capture()
        if not self.models:
            inherited = api_keys.without(inherited, secrets, but=self.pass_keys)
        recipe = Recipe(
            model,
            sys.executable,
            permissions=self.permissions,
            allow=self.allow,
            pass_keys=self.pass_keys,
        )
        return detached(recipe, inherited)
