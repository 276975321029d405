from callboard.kernel.manifest import Manifest

ACP = Manifest(
    "callboard.acp",
    needs=("agents",),
    kinds={"acp": "state:AcpSession"},
    services=("service:AgentProcesses",),
    operations=("ops",),
    models={"acp": "model:AcpModel"},
)
