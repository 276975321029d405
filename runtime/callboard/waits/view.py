"""The view of a wait, as a tree of its leaves."""

from collections.abc import Collection, Iterator

from attrs import evolve, frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, operation
from callboard.kernel.previews import preview
from callboard.kernel.text import shorten
from callboard.page.explorer import owned
from callboard.page.graph import Drawn, Layer, drawings
from callboard.page.news import tell
from callboard.page.nodes import Node, first, listed, node_of, nodes, skim, skimmed
from callboard.waits.service import Waits
from callboard.waits.state import Signal, Wait

_COUNTED_LEAVES = 500

_LEAVES = 200
_TIMER = "timer:"


@frozen
class Leaf:
    node: Node
    """If it is `linked`, its id is an address. Its status is what the wait recorded."""
    linked: bool
    winner: bool
    leaves: "list[Leaf]"
    more: int = 0


@frozen
class WaitView:
    root: Leaf
    session: str
    stages: list[str]
    """The statuses on its path, past and to come."""
    ok: bool | None
    deadline: float | None


@operation("page.wait")
def view_wait(core: Core, *, id: Name) -> WaitView:
    """A wait, with its tree of leaves."""
    wait = core.entities.get(Wait, id)
    broken_off = wait.status in ("cancelled", "timed_out")
    stages: list[str] = ["waiting", wait.status] if broken_off else ["waiting", "ready", "resumed"]
    ok = None if wait.status == "waiting" else wait.ok
    return WaitView(_tree(core, wait, [_LEAVES]), wait.spec.lineage, stages, ok, wait.deadline)


def _tree(core: Core, wait: Wait, room: list[int]) -> Leaf:
    """`room` is shared by the whole tree. When it is short, winner and pending come first."""
    failed = (leaf for leaf, end in wait.settled.items() if not end.ok)
    chosen = set(first(room[0], filter(None, [wait.winner]), wait.pending, failed, wait.settled))
    room[0] -= len(chosen)
    nested = {child.id: child for child in core.service(Waits).children(wait) if child.id in chosen}
    known = {node.id: node for node in nodes(core, [leaf for leaf in chosen if kind_of(leaf)])}
    leaves = []
    for name in filter(chosen.__contains__, wait.spec.leaves):
        node = known.get(name) or Node(shorten(name), "", "")
        if name in nested:
            leaf = _tree(core, nested[name], room)
        else:
            leaf = Leaf(node, name in known or name.startswith("task:"), False, [])
        if end := wait.settled.get(name):
            value = shorten(preview(end.value)) if end.value not in (None, "null") else ""
            detail = value or (leaf.node.detail if leaf.node.status == end.status else "")
        else:
            detail = node.status and f"now {node.status}" + f": {node.detail}" * bool(node.detail)
        node = evolve(leaf.node, status=end.status if end else "pending", detail=detail)
        if not end and name.startswith(_TIMER) and wait.status == "waiting":
            node = evolve(node, due=_rings_at(wait, name))
        leaves.append(evolve(leaf, node=node, winner=name == wait.winner))
    return Leaf(_root_node(wait), True, False, leaves, len(wait.spec.leaves) - len(leaves))


def _root_node(wait: Wait) -> Node:
    said = [f"{len(wait.settled):,} of {len(wait.spec.leaves):,} settled"]
    if wait.spec.rule.successes:
        said.append("only successes count")
    if wait.spec.rule.fail_fast:
        said.append("stops at the first failure")
    at = wait.ended_at or wait.created_at
    return Node(wait.id, question(wait), wait.status, ", ".join(said), at, due=due_of(wait))


def _rings_at(wait: Wait, timer: str) -> float:
    return wait.created_at + float(timer.removeprefix(_TIMER))


def due_of(wait: Wait) -> float | None:
    """When its timers alone will have made it fire, if they can."""
    if wait.status != "waiting" or len(wait.spec.leaves) > _COUNTED_LEAVES:
        return None
    rule = wait.spec.rule
    missing = rule.need - len(wait.settled) + (wait.failures if rule.successes else 0)
    rings = sorted(_rings_at(wait, leaf) for leaf in wait.pending if leaf.startswith(_TIMER))
    return rings[missing - 1] if 0 < missing <= len(rings) else None


@node_of.register
def wait_node(wait: Wait, core: Core) -> Node | None:
    if wait.spec.digest is None:  # Part of another wait, or a job's dependencies.
        return None
    if wait.status == "waiting":
        detail = f"waiting for {listed(wait.pending)}"
    elif wait.winner:
        detail = f"{shorten(wait.winner)} was first"
    elif len(wait.spec.leaves) > _COUNTED_LEAVES:
        detail = "not all succeeded" if wait.status in ("ready", "resumed") and not wait.ok else ""
    else:
        detail = f"{len(wait.settled):,} settled" + (
            f", {wait.failures:,} failed" * bool(wait.failures)
        )
    status = "failed" if wait.status in ("ready", "resumed") and not wait.ok else wait.status
    at = wait.ended_at or wait.created_at
    return Node(wait.id, question(wait), status, detail, at, due=due_of(wait))


def question(wait: Wait) -> str:
    rule, leaves = wait.spec.rule, list(wait.spec.leaves)
    if len(leaves) == 1:
        return shorten(leaves[0])
    how_many = str(rule.need) if rule.mode == "any" and rule.need > 1 else rule.mode
    return f"{how_many} of {listed(leaves) or 'nothing'}"


@skimmed(Wait)
def _skim_wait(core: Core, id: str) -> Entity | None:
    """Past so many leaves, a settled wait may lack some of their endings."""
    return core.entities.abridged(id, 2 * _COUNTED_LEAVES)


@owned.register
def _owned(core: Core, name: str, hidden: Collection[str]) -> list[str]:
    if "waits" in hidden:
        return []
    waiting = (w.id for w in core.entities.live(Wait) if w.spec.lineage == name and w.spec.digest)
    return first(10, waiting, core.journal.select(Wait.kind, owners=[name], limit=5))


@drawings.register
def _drawn(core: Core) -> Iterator[Drawn]:
    waiting = (wait.id for wait in core.entities.live(Wait) if wait.spec.digest)
    for wait in skim(core, Wait, first(5, waiting, core.journal.select(Wait.kind, limit=3))):
        if wait.spec.digest:
            yield Drawn(wait.id, Layer.WAITS, wait.spec.lineage, after=wait.spec.leaves)


tell(Signal)
