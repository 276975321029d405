"""What `callboard task` prints. A name or a path never takes more than its one line."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from callboard.cli.subcommands import listing
from callboard.cli.text import local_time, plain
from callboard.kernel.text import count, figure
from callboard.tasks import rounds, telling
from callboard.tasks.history.values import Change, Diff, Restored, Skipped, Version
from callboard.tasks.values import (
    Briefing,
    Deletion,
    Document,
    Fact,
    LibraryInfo,
    Passage,
    Reference,
    Saved,
    TaskInfo,
)

_BRIEFING_BYTES = 7500


def headline(task: TaskInfo) -> list[str]:
    return [plain(telling.headline(task))]


def created(task: TaskInfo) -> list[str]:
    places = (f"Documents: {task.folder}", f"Workspace: {task.workspace}")
    return [*map(plain, (f"Created task:{task.slug}, {telling.headline(task)}", *places))]


def briefing(it: Briefing) -> list[str]:
    slug = it.task.slug.replace("{", "{{").replace("}", "}}")
    return [telling.briefing(it, _BRIEFING_BYTES, f"callboard task get {slug} {{}}")]


def saved(it: Saved) -> Iterable[str]:
    return map(plain, telling.saved(it))


def froze(added: list[str]) -> list[str]:
    return [plain(f"Froze: {each}") for each in added] or ["Nothing was new."]


def unfroze(fact: Fact) -> list[str]:
    return [plain(f"Unfroze: {fact.text}")]


def documents(index: list[Document]) -> list[str]:
    rows = [(each.name, each.bytes, each.lines, each.title) for each in index]
    return listing("DOCUMENT BYTES LINES TITLE", rows, "No documents.")


def passages(found: list[Passage]) -> Iterator[str]:
    for each in found:
        if len(found) > 1:
            yield plain(f"<!-- {each.name} -->")
        yield each.text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n")


def references(found: list[Reference]) -> list[str]:
    rows = [(each.path or "(too large to copy)", each.source) for each in found]
    return listing("COPY SOURCE", rows, "No references.")


def versions(found: list[Version]) -> Iterator[str]:
    rows = [
        (v.number, local_time(v.at), v.by, v.files, v.changed, v.summary.partition("\n")[0])
        for v in found
    ]
    yield from listing("VERSION SAVED BY FILES CHANGED SUMMARY", rows, "No versions.")
    for version in found:
        yield from _passed_over(f"Version {version.number} skipped", version.skipped)
    for names, alike in groupby(found, rounds.ignored):
        if names:
            numbers = [each.number for each in alike]
            which = f"s {numbers[-1]} to {numbers[0]}" if numbers[1:] else f" {numbers[0]}"
            yield plain(f"Version{which} left out what Git ignores: {names}")


def diff(it: Diff) -> Iterator[str]:
    yield from _changes(it.changes) if it.changed else ["No difference."]
    if more := it.changed - len(it.changes):
        yield f"And {count(more, 'more change')}."
    if it.patch:
        yield "\n" + it.patch.removesuffix("\n")


def restored(version: int, it: Restored) -> Iterator[str]:
    yield from _changes(it.changes)
    yield from _passed_over("Left", it.left)
    but = ", but for what was left" * bool(it.left)
    yield f"Restored version {version}{but}. What was there before is the newest version."


def deletion(plan: Deletion, removes: str, keeps: str) -> list[str]:
    lines = [*(f"{removes} {p}" for p in plan.removes), *(f"{keeps} {p}" for p in plan.keeps)]
    return [*map(plain, lines)]


def library(it: LibraryInfo) -> Iterable[str]:
    lock = f"A lock lasts: {figure(it.lock_s)} s"
    return map(plain, (f"Library: {it.library}", f"Workspaces: {it.workspaces}", lock))


def _changes(changes: list[Change]) -> list[str]:
    return [plain(f"{each.how:7} {each.path}") for each in changes]


def _passed_over(how: str, skipped: list[Skipped]) -> list[str]:
    return [plain(f"{how} {each.path}: {each.why}") for each in skipped]
