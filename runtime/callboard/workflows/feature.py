from callboard.kernel.manifest import Manifest

WORKFLOWS = Manifest(
    "callboard.workflows",
    kinds={"workflow": "state:Log"},
    services=("service:Workflows", "pruning:WorkflowPruning", "timeline:Timelines"),
    operations=("ops", "exchange", "timeline"),
    views=("view",),
    commands={"workflow": ("cli.workflow:app", "Start, list and show workflows.")},
)
