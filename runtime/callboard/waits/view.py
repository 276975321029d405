"""The view of a wait, as a tree of its leaves."""

from attrs import evolve, frozen

from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, operation
from callboard.page.nodes import Node, first, nodes, question, short
from callboard.waits.service import Waits
from callboard.waits.state import Wait

_LEAVES = 200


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
    timeout_s, ok = wait.spec.timeout_s, None if wait.status == "waiting" else wait.ok
    deadline = None if timeout_s is None else wait.created_at + timeout_s
    return WaitView(_tree(core, wait, [_LEAVES]), wait.spec.lineage, stages, ok, deadline)


def _tree(core: Core, wait: Wait, room: list[int]) -> Leaf:
    """`room` is shared by the whole tree. When it is short, winner and pending come first."""
    failed = (leaf for leaf, end in wait.settled.items() if not end.ok)
    chosen = set(first(room[0], filter(None, [wait.winner]), wait.pending, failed, wait.settled))
    room[0] -= len(chosen)
    nested = {child.id: child for child in core.service(Waits).children(wait) if child.id in chosen}
    known = {node.id: node for node in nodes(core, [leaf for leaf in chosen if kind_of(leaf)])}
    leaves = []
    for name in filter(chosen.__contains__, wait.spec.leaves):
        node = known.get(name) or Node(short(name), "", "")
        if name in nested:
            leaf = _tree(core, nested[name], room)
        else:
            leaf = Leaf(node, name in known or name.startswith("task:"), False, [])
        if end := wait.settled.get(name):
            value = short(values.preview(end.value)) if end.value not in (None, "null") else ""
            detail = value or (leaf.node.detail if leaf.node.status == end.status else "")
        else:
            detail = node.status and f"now {node.status}" + f": {node.detail}" * bool(node.detail)
        node = evolve(leaf.node, status=end.status if end else "pending", detail=detail)
        leaves.append(evolve(leaf, node=node, winner=name == wait.winner))
    return Leaf(_root_node(wait), True, False, leaves, len(wait.spec.leaves) - len(leaves))


def _root_node(wait: Wait) -> Node:
    said = [f"{len(wait.settled):,} of {len(wait.spec.leaves):,} settled"]
    if wait.spec.rule.successes:
        said.append("only successes count")
    if wait.spec.rule.fail_fast:
        said.append("stops at the first failure")
    at = wait.ended_at or wait.created_at
    return Node(wait.id, question(wait), wait.status, ", ".join(said), at)
