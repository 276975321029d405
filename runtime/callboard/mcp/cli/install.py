import shlex
from collections.abc import Mapping
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json
from callboard.kernel import extras
from callboard.kernel.errors import InvalidInputError
from callboard.mcp.setup import files
from callboard.mcp.setup.clients import CLIENTS, PLAIN_JSON_ONLY
from callboard.mcp.setup.entry import NAME, launcher, with_flags
from callboard.mcp.setup.plan import notes_folder


def install(
    client: Annotated[str, Parameter(help="claude, codex or opencode. Others get a snippet.")],
    /,
    *,
    user: Annotated[bool, Parameter(help="For all your projects.")] = False,
    project: Annotated[str | None, Parameter(help="The project's folder. Default: here.")] = None,
    tools: Annotated[str | None, Parameter(help="Sets or tools, with commas between.")] = None,
    queue: options.Queues = None,
    pass_key: options.PassKeys = None,
    no_hooks: Annotated[bool, Parameter(help="The server alone, with no hooks.")] = False,
    dry_run: Annotated[bool, Parameter(help="Show the change, and write nothing.")] = False,
    remove: Annotated[bool, Parameter(help="Take out what was added.")] = False,
    store: Annotated[str | None, Parameter(help="Default: .callboard in the project.")] = None,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    if user and project:
        raise InvalidInputError("Give --user or --project, not both.")
    if not remove:
        extras.require("mcp")  # Or the client would be left with a server that cannot start.
    folder = options.project_at(project or ".")
    flags, scope = _flags(tools, queue, pass_key, store, session), None if user else folder
    known = CLIENTS.get(client.lower())
    if known is None:
        if remove:
            raise InvalidInputError(f"Delete the server `{NAME}` in the settings of {client!r}.")
        _snippet(client, flags if user else {**flags, "--project": str(folder)}, json)
        return
    changes = list(
        known.remove(scope) if remove else known.install(scope, flags, hooks=not no_hooks)
    )
    shown = [each for each in changes if each.path.parent != notes_folder()]
    if not dry_run:
        files.apply(changes)
        for each in shown:
            if each.after is None and each.path.parent.parent == scope:
                files.drop_if_empty(each.path.parent)
    complaints = [] if remove else filter(None, (known.complaint(each.path) for each in shown))
    warnings = [f"{complaint} {PLAIN_JSON_ONLY}" for complaint in complaints]
    if json:
        diffs = [{"path": str(each.path), "diff": each.diff()} for each in shown]
        print_json({"written": bool(shown) and not dry_run, "changes": diffs, "warnings": warnings})
        return
    if not shown:
        last = "There is nothing to remove." if remove else "It is already set up."
    elif dry_run:
        last = "This was a dry run: nothing was written."
    elif remove:
        last = "Removed. The store and its jobs are as they were."
    else:
        last = f"Done. {f'Start `{client.lower()}` again.' if user else known.next_step}"
    print(plain("\n".join([*(each.diff() for each in shown), *warnings, last]), lines=True))


def _flags(
    tools: str | None,
    queues: list[str] | None,
    keys: list[str] | None,
    store: str | None,
    session: str | None,
) -> dict[str, str]:
    flags = {}
    if tools is not None:
        from callboard.mcp.menu import pick

        pick(names := options.names_in(tools))  # Refused now, and not at each start.
        flags["--tools"] = ",".join(names)
    if queues is not None:
        from callboard.queues.tools import queue_names

        flags["--queue"] = ",".join(queue_names(options.names_in(queues)))
    if keys is not None:
        from callboard.kernel.api_keys import variable_names

        flags["--pass-key"] = ",".join(variable_names(options.names_in(keys)))
    if store:
        flags["--store"] = str(Path(store).expanduser().absolute())
    if session:
        flags["--session"] = session
    try:
        "".join([*launcher(), *flags.values()]).encode()
    except UnicodeEncodeError:
        raise InvalidInputError("A config file can hold only names that are UTF-8.") from None
    return flags


def _snippet(client: str, flags: Mapping[str, str], json: bool) -> None:
    argv = [*launcher(), "mcp", *with_flags([], flags)]
    snippet = dumps({"mcpServers": {NAME: {"command": argv[0], "args": argv[1:]}}}, indent=2)
    if not json:
        print(f"Only {', '.join(CLIENTS)} are set up for you. Give {client!r} this stdio server:\n")
        print(f"  {plain(shlex.join(argv))}\n\nMany clients take it in this form:\n")
    print(snippet)
