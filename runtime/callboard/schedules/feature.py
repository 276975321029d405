from callboard.kernel.manifest import Manifest

SCHEDULES = Manifest(
    "callboard.schedules",
    extends="agents",
    kinds={"schedule": "state:Schedule"},
    services=("service:Schedules",),
    operations=("ops",),
    tools=("tools",),
    views=("view",),
    commands={
        "schedule": ("cli:app", "Send a prompt, or start a command or a workflow, later."),
    },
)
