from callboard.kernel.manifest import Manifest

SESSIONS = Manifest(
    "callboard.sessions",
    eager=True,
    kinds={"lineage": "state:Lineage", "session": "state:Session", "run": "state:Run"},
    services=("service:Sessions",),
    operations=("ops",),
    views=(
        "view.overview",
        "view.explorer",
        "view.nodes",
        "view.sessions",
        "view.ahead",
        "view.cancelling",
    ),
)
