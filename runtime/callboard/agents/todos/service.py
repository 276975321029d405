"""Finds a lineage's checklist, and writes its part of the context card."""

from callboard.agents.todos.state import OPEN, Checklist
from callboard.kernel.feature import Service
from callboard.kernel.text import one_line

_CARD_BYTES = 3500
_CARD_ROWS = 20


class Todos(Service):
    def of(self, lineage: str) -> Checklist:
        """An empty one, with no id, until something is written."""
        found = self.core.entities.keyed(Checklist, lineage, [lineage])
        return found.get(lineage) or Checklist("", lineage)

    def card(self, lineage: str) -> list[str]:
        checklist = self.of(lineage)
        pins = ["Pinned, and binding:", *(f"- {pin}" for pin in checklist.pins)]
        sections = ["\n".join(pins)] if checklist.pins else []
        if not checklist.todos:
            return sections
        cancelled = f"; {n} cancelled" if (n := len(checklist.having("cancelled"))) else ""
        lines = [f"Todos ({checklist.status_line()}{cancelled}):"]
        still_open = checklist.having(*OPEN)
        for todo in still_open[:_CARD_ROWS]:  # The active one is first, so it always fits.
            why = (
                f" ({one_line(todo.evidence, 120)})"
                if todo.status == "blocked" and todo.evidence
                else ""
            )
            line = f"- {todo.id} [{todo.status}] {todo.title}{why}"
            if len("\n".join([*lines, line]).encode()) > _CARD_BYTES - 60:
                break
            lines.append(line)
        if left_out := len(still_open) + 1 - len(lines):
            lines.append(f"- and {left_out} more open; see todo_list")
        return [*sections, "\n".join(lines)]
