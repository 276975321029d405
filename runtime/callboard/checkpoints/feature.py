from callboard.kernel.manifest import Manifest

CHECKPOINTS = Manifest(
    "callboard.checkpoints",
    kinds={"thread": "state:Thread"},
    services=("service:Threads",),
    operations=("ops",),
)
