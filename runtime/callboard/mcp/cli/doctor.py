from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from callboard.acp.cli.checks import check_agents
from callboard.cli import options
from callboard.cli.text import plain, print_json
from callboard.kernel import extras
from callboard.kernel.errors import CallboardError
from callboard.kernel.store import locate
from callboard.mcp.setup import machine_checks
from callboard.mcp.setup.client_checks import check_client
from callboard.mcp.setup.clients import CLIENTS
from callboard.mcp.setup.finding import Finding

_CHECKS = {
    "store": machine_checks.check_store,
    "daemon": machine_checks.check_daemon,
    "keeper": machine_checks.check_keeper,
    "sqlite": machine_checks.check_sqlite,
    "git": machine_checks.check_git,
}


def doctor(
    *,
    project: Annotated[str, Parameter(help="The project's folder. Default: here.")] = ".",
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    folder = options.project_at(project)
    findings = list(_findings(folder, locate(folder / Path(store).expanduser())))
    is_well = all(each.status != "fault" for each in findings)
    if json:
        print_json({"ok": is_well, "checks": findings})
    else:
        for each in findings:
            print(f"{each.status:7}{each.check:14}{plain(each.detail)}")
            if each.mend:
                print(f"{'':21}{plain(each.mend)}")
    return 0 if is_well else 1


def _findings(project: Path, store: Path) -> Iterator[Finding]:
    for name, check in _CHECKS.items():
        try:
            yield from check(store)
        except (OSError, CallboardError) as error:
            yield Finding(name, "fault", str(error), "Mend that, or name another --store.")
    for extra in extras.EXTRAS:
        if problem := extras.lack(extra):
            yield Finding("extras", "note", problem, f"Run: {extras.install_command(extra)}")
    for name in CLIENTS:
        yield from check_client(name, project)
    yield from check_agents()
