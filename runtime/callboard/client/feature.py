from callboard.kernel.manifest import Manifest

CLIENT = Manifest(
    "callboard.client",
    eager=True,
    operations=("feed.watching",),
    commands={
        "serve": ("cli.serve:serve", "Own a store and serve its feed, until told to stop."),
        "shutdown": ("cli.serve:shutdown", "Stop a store's daemon. Its commands go on."),
        "prune": ("cli.prune:prune", "Delete settled jobs, and give the disk back."),
        "export": ("cli.copies:export", "Write the journal as JSON Lines."),
        "backup": ("cli.copies:backup", "Copy a store, even while it is in use."),
        "completion": ("cli.completion:completion", "Print the completion script for a shell."),
    },
)
SNAPSHOT = Manifest("callboard.client", needs=("agents",), operations=("feed.snapshot",))
