"""The keeper: the small process that parents a store's commands, so that they outlive a crash.

It runs as `python -I -S`, so this package imports only the standard library, and little of that.
The runtime shares its file formats (`log`, `spool`) and its view of the OS (`processes`).

Keeper and runtime exchange JSON lines over a Unix socket. An attempt is named like `job-12.1`.

    runtime to keeper                       keeper to runtime
    run     start it, unless known          hello    the instance id; unforgotten news follows
    cancel  end its process tree            spawned  its pid
    forget  its end is committed            ended    how it ended
    feed    write to, or close, its stdin   fed      that write is over
            (once only, if it has a key)
    watch   say when its output grows       grew     it has grown
"""

PROTOCOL = 2
"""A keeper of protocol 1 gives each command its own resources, and ignores the keys of feeds."""
SOCKET = "socket"
MAX_COMMANDS = 2000
