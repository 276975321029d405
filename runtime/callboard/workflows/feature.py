from callboard.kernel.manifest import Manifest

WORKFLOWS = Manifest(
    "callboard.workflows",
    kinds={"workflow": "state:Log"},
    services=("service:Workflows", "pruning:WorkflowPruning"),
    operations=("ops", "exchange"),
)
