from callboard.kernel.manifest import Manifest

WAITS = Manifest(
    "callboard.waits",
    eager=True,
    kinds={"wait": "state:Wait", "signal": "state:Signal"},
    services=("service:Waits",),
    operations=("ops",),
    tools=("tools",),
    views=("view",),
    commands={
        "wait": ("cli:wait", "Wait for jobs, groups, waits, timers or signals."),
    },
)
