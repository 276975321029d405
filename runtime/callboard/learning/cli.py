"""`callboard learning`: it reads a learner's repository, and opens no store."""

import time
from pathlib import Path
from typing import Annotated

from attrs import asdict
from cyclopts import App, Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json
from callboard.learning import telling
from callboard.learning.status import inspect

app = App(name="learning")


@app.command
def status(
    folder: Annotated[Path, Parameter(name="DIR", help="By default, the present one.")] = Path(),
    /,
    *,
    json: options.Json = False,
) -> None:
    """Show the reviews that are due, the goals, gaps and queue, and the write mode."""
    found = inspect(folder, time.time())
    if json:
        by_date = {"due": found.due, "upcoming": found.upcoming, "no_signal": found.no_signal}
        fields = asdict(found, recurse=False, filter=lambda field, _: field.name != "records")
        for name, evidence in (("rag", found.rag), ("automation", found.automation)):
            fields[name] = {"state": evidence.state, **asdict(evidence, recurse=False)}
        print_json(fields | by_date)
    else:
        print(plain(telling.status(found), lines=True))
