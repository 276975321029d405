"""What a feature's folder says that it has. Reading a manifest imports none of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from attrs import Factory, frozen

from callboard.kernel.feature import Feature

if TYPE_CHECKING:
    from callboard.kernel.operations import Operation


@frozen(eq=False)
class Manifest:
    """Each path is a `module` or a `module:name`, within `package` unless it starts `callboard.`.

    Unless it is `eager`, a feature joins a core when the store has held one of its kinds, or when
    one of its requests, services or wait leaves is asked for. Until then it hears no event, and is
    on no context card. It may join in the middle of a step, so with no entities of its own it
    must emit nothing.
    """

    package: str
    eager: bool = False
    needs: tuple[str, ...] = ()
    """Names of earlier features that must have joined first."""
    extends: str | None = None
    """An earlier feature that it hooks into. Neither joins without the other."""
    kinds: Mapping[str, str] = Factory(dict)
    """The class of each kind of entity that it stores."""
    services: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    """Modules. Every operation that is declared in one is served."""
    tools: tuple[str, ...] = ()
    """Modules of built-in tools. One that starts a set has the set's `PROMPT`."""
    models: Mapping[str, str] = Factory(dict)
    """For each prefix of models' names that it serves, a class that takes the whole name."""
    views: tuple[str, ...] = ()
    """Modules that join with the page: their operations, and what they register with it."""
    view_services: tuple[str, ...] = ()
    commands: Mapping[str, tuple[str, str]] = Factory(dict)
    """For each command of `callboard`, its function or its group, and its line in the help."""
    shortcuts: Mapping[tuple[str, str], str] = Factory(dict)
    """The functions of subcommands that are to run without importing the rest of their group."""

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    def path(self, within: str) -> str:
        return within if within.startswith("callboard.") else f"{self.package}.{within}"

    @cached_property
    def loaded(self) -> Feature:
        """Imports what a core needs of it."""

        def find(paths: Iterable[str]) -> tuple[Any, ...]:
            return tuple(resolve_name(self.path(each)) for each in paths)

        declared = (each for path in self.operations for each in _declared_in(self.path(path)))
        return Feature(find(self.kinds.values()), tuple(declared), find(self.services))


def _declared_in(path: str) -> Iterator["Operation[..., Any, Any]"]:
    from callboard.kernel.operations import Operation

    for each in vars(import_module(path)).values():
        if isinstance(each, Operation) and each.__wrapped__.__module__ == path:
            yield each


def likeliest_first(listed: Sequence[Manifest], module: str) -> list[Manifest]:
    """The order in which to look for something of `module`, so as to import the least."""

    def distance(each: Manifest) -> tuple[bool, ...]:
        named = (each.path(path).partition(":")[0] for path in (*each.operations, *each.services))
        return not each.eager, module not in named, not module.startswith(f"{each.package}.")

    return sorted(listed, key=distance)


KERNEL = Manifest(
    "callboard.kernel",
    eager=True,
    kinds={"crash": "events:Crash", "pruning": "events:Pruning"},
    operations=("pruning", "retention", "crashes"),
)
