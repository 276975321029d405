from callboard.kernel.manifest import Manifest

JOBS = Manifest(
    "callboard.jobs",
    eager=True,
    kinds={"job": "state:Job", "group": "groups.state:Group", "pool": "pools.state:Pool"},
    services=(
        "commands.private:PrivateFiles",
        "service:Jobs",
        "output.service:Outputs",
        "commands.service:Commands",
        "functions.service:Functions",
        "leaves:JobLeaves",
        "pruning:JobPruning",
        "resuming.ops:Witnesses",
        "copies:CopiedCommands",
    ),
    operations=(
        "commands.ops",
        "functions.ops",
        "ops",
        "output.ops",
        "groups.ops",
        "pools.ops",
        "resuming.ops",
    ),
    tools=("tools",),
    views=(
        "view.nodes",
        "view.attention",
        "view.search",
        "view.jobs",
        "view.groups",
        "view.output",
    ),
    view_services=(
        "view.nodes:Tallies",
        "view.census:Census",
    ),
    commands={
        "run": (
            "cli.run:run",
            "Run commands side by side, and continue a run that was broken off.",
        ),
        "ps": ("cli.ps:ps", "List jobs, finished ones too."),
        "logs": ("cli.logs:logs", "Print a job's output."),
        "watch": ("cli.watch:watch", "Show sessions, groups, jobs and waits, live."),
        "cancel": ("cli.control:cancel", "Cancel jobs, groups, waits, or all of a session's work."),
        "retry": ("cli.control:retry", "Give settled commands a new attempt."),
        "signal": ("cli.control:signal", "Send a named signal to a session's waits."),
        "pool": ("cli.pool:pool", "List the pools, or set the size of one."),
    },
)
