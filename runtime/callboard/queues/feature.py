from callboard.kernel.manifest import Manifest

QUEUES = Manifest(
    "callboard.queues",
    kinds={"queue": "state:Queue"},
    services=("service:Remotes",),
    operations=("ops",),
    views=("view",),
    commands={
        "worker": ("cli:worker", "Run the jobs of a Temporal task queue on this machine."),
    },
)
