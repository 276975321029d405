from callboard.kernel.manifest import Manifest

MCP = Manifest(
    "callboard.mcp",
    needs=("agents",),
    kinds={"guest": "guests.state:Guest"},
    services=("guests.service:Guests",),
    operations=("guests.ops",),
    commands={
        "mcp": ("cli.mcp:mcp", "Serve the tools to an MCP client, over stdio."),
        "install": ("cli.install:install", "Add Callboard to Claude Code, Codex or opencode."),
        "hook": ("cli.hook:hook", "What a host runs at its hooks. `install` sets that up."),
        "doctor": ("cli.doctor:doctor", "Check the store, the daemon, clients and agents."),
    },
)
