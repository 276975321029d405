from callboard.kernel.manifest import Manifest

TASKS = Manifest(
    "callboard.tasks",
    kinds={"task": "state:Task", "library": "state:LibrarySetting"},
    services=("service:Tasks",),
    operations=("ops.keeping", "ops.working", "ops.steering", "ops.looking"),
    tools=("tools",),
    views=("view", "search"),
    commands={
        "task": ("cli.task:app", "Keep work that outlives every session, and pick it up again."),
    },
    shortcuts={("task", "list"): "cli.listing:list_tasks"},
)
