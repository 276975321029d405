from collections.abc import Sequence

from attrs import evolve

from callboard.kernel.manifest import Manifest

_FRAME = Manifest(
    "callboard.page",
    needs=("agents",),
    kinds={"settings": "state:PageSettings"},
    operations=("crashes", "diffs", "search", "settings"),
    commands={
        "search": (
            "cli.search:search",
            "Find text in labels, commands, errors, output, transcripts and tasks.",
        ),
        "ui": ("cli.ui:ui", "Open the web page."),
    },
)


def page_of(features: Sequence[Manifest]) -> Manifest:
    """The page, with every feature's views."""
    views = (each.path(path) for each in features for path in each.views)
    services = (each.path(path) for each in features for path in each.view_services)
    return evolve(_FRAME, operations=(*_FRAME.operations, *views), services=tuple(services))
