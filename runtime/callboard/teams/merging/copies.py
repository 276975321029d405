"""A copy of a store remembers the original's repository, and must merge nothing there."""

from callboard.kernel import origins
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.teams.events import Integration


def original_of_branch(core: Core, integration: Integration) -> str | None:
    return integration.origin and origins.original(core.store, integration.origin, None)


def check_original(core: Core, integration: Integration) -> None:
    if original := original_of_branch(core, integration):
        raise InvalidInputError(
            f"This store is a copy of {original}, and {integration.branch} in "
            f"{integration.repository} is the original's. Disband the team, and make a new one."
        )
