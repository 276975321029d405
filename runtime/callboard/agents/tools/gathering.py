"""Finds the built-in tools in the modules that the features' manifests name."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from callboard.agents.tools.tool import Tool
from callboard.features import FEATURES
from callboard.queues.tools import allowing, queue_names


def _modules() -> Iterator[ModuleType]:
    return (import_module(each.path(path)) for each in FEATURES for path in each.tools)


def _tools_in(module: ModuleType) -> list[Tool[Any]]:
    return [each for each in vars(module).values() if isinstance(each, Tool)]


@cache
def gather() -> tuple[dict[str, str], dict[str, Tool[Any]]]:
    """The prompt of each set, in the order of the features, and the tools by name.

    A set lists its own module's tools first, and then those that other features add to it.
    """
    prompts: dict[str, str] = {}
    found: list[Tool[Any]] = []
    for module in sorted(_modules(), key=lambda module: not hasattr(module, "PROMPT")):
        tools = _tools_in(module)
        if hasattr(module, "PROMPT"):
            prompts[tools[0].set] = module.PROMPT
        found += tools
    return prompts, {each.name: each for name in prompts for each in found if each.set == name}


@cache
def _named(name: str) -> Tool[Any]:
    """Raises KeyError if there is none, so that wrong names are not kept."""
    for module in _modules():
        for each in _tools_in(module):
            if each.name == name:
                return each
    raise KeyError(name)


class BuiltInTools(Mapping[str, Tool[Any]]):
    """All of them, as `allowing` gives them. A look-up imports no module after the tool's own."""

    def __init__(self, queues: Iterable[str]) -> None:
        self._queues = queue_names(queues)

    def __getitem__(self, name: str) -> Tool[Any]:
        return allowing(self._queues, [_named(name)])[name]

    def __iter__(self) -> Iterator[str]:
        return iter(gather()[1])

    def __len__(self) -> int:
        return len(gather()[1])
