"""Checks a whole tree of conditions before any of it is saved."""

import hashlib
from collections.abc import Callable
from typing import Annotated

import orjson
from attrs import frozen
from pydantic import Field

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Model, Name
from callboard.kernel.slices import Sliced, at_once
from callboard.waits.events import Mode, Rule
from callboard.waits.leaves import LeafKind
from callboard.waits.state import MAX_DEPTH, MAX_LEAVES


class Condition(Model):
    """`all` or `any` over leaves and other conditions. `count` makes it k of n."""

    targets: Annotated["list[Name | Condition]", Field(max_length=MAX_LEAVES)]
    mode: Mode = "all"
    count: Annotated[int, Field(ge=1)] | None = None
    successes: bool = False
    fail_fast: bool = False


@frozen
class WaitPlan:
    leaves: "list[str | WaitPlan]"
    rule: Rule
    covers: dict[str, tuple[str, ...]]
    depth: int
    timed: bool
    digest: str


class Planner:
    def __init__(self, kind_of: Callable[[str], LeafKind]) -> None:
        self._kind_of = kind_of
        self._leaves = 0

    def plan(self, condition: Condition) -> WaitPlan:
        return at_once(self.plan_in_slices(condition))

    def plan_in_slices(self, condition: Condition, level: int = 1) -> Sliced[WaitPlan]:
        mode: Mode = "any" if condition.count else condition.mode
        targets = (
            (yield from self._spread(condition.targets)) if mode == "any" else condition.targets
        )
        self._leaves += len(targets)
        if self._leaves > MAX_LEAVES:
            raise InvalidInputError(f"A wait has at most {MAX_LEAVES:,} leaves. Wait on a group.")
        _check_depth(level)
        leaves: dict[str, str | WaitPlan] = {}
        covers: dict[str, tuple[str, ...]] = {}
        depth, timed = 0, False
        for target in targets:
            if isinstance(target, Condition):
                inner = yield from self.plan_in_slices(target, level + 1)
                leaves[inner.digest] = inner
                depth, timed = max(depth, inner.depth), timed or inner.timed
                continue
            kind = self._kind_of(target)
            binding = yield from kind.bind_in_slices(target)
            leaves[f"{target}@{binding.revision}"] = target
            depth, timed = max(depth, binding.depth), timed or kind.timed
            if binding.covers:
                covers[target] = binding.covers
        _check_depth(depth + 1)
        need = len(leaves) if mode == "all" else condition.count or 1
        if need > len(leaves):
            raise InvalidInputError(
                f"This wait needs {need} of {len(leaves)} things, so it could never fire."
            )
        rule = Rule(mode, need, condition.successes, condition.fail_fast)
        digest = hash_of([sorted(leaves), mode, need, rule.successes, rule.fail_fast])
        return WaitPlan(list(leaves.values()), rule, covers, depth + 1, timed, digest)

    def _spread(self, targets: list[str | Condition]) -> Sliced[list[str | Condition]]:
        match targets:
            case [str(leaf)] if self._kind_of(leaf).spreads:
                binding = yield from self._kind_of(leaf).bind_in_slices(leaf)
                return list(binding.covers)
        return targets


def hash_of(value: object) -> str:
    return hashlib.blake2b(orjson.dumps(value), digest_size=12).hexdigest()


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidInputError(f"Waits nest at most {MAX_DEPTH} deep. Flatten this one.")
