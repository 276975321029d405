from callboard.kernel.manifest import Manifest

WRITEBACK = Manifest(
    "callboard.writeback",
    needs=("agents",),
    kinds={"plan": "state:Plan"},
    services=("service:Plans",),
    operations=("ops",),
    views=("view",),
)
