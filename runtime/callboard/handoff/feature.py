from callboard.kernel.manifest import Manifest

HANDOFF = Manifest(
    "callboard.handoff",
    extends="agents",
    kinds={"chain": "state:Chain", "summary": "state:Summary"},
    services=("service:Handoffs",),
    operations=("deciding", "moving", "hosted", "waking", "ops"),
    tools=("tools",),
    views=(
        "view.attention",
        "view.chains",
    ),
    commands={
        "handoff": (
            "cli.handoff:handoff",
            "Continue a session in a fresh one, or show its health.",
        ),
    },
)
