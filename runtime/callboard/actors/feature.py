from callboard.kernel.manifest import Manifest

ACTORS = Manifest(
    "callboard.actors",
    services=("service:Trees",),
    operations=("ops",),
    commands={
        "actors": ("cli:actors", "Show what is running in each process, as a tree of actors."),
    },
)
