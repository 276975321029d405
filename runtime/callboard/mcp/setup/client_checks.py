"""Checks of each client's set-up.

A config file may have come with a cloned repository. So the only command that is ever run is this
very Python with `-m callboard mcp`, and it gets none of the file's environment.
"""

import json
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from callboard import __version__
from callboard.kernel.errors import InvalidInputError
from callboard.mcp.setup import claude
from callboard.mcp.setup.clients import CLIENTS, PLAIN_JSON_ONLY
from callboard.mcp.setup.document import dig
from callboard.mcp.setup.entry import NAME, ConfigEntry, launcher, with_flags
from callboard.mcp.setup.files import blamed, load
from callboard.mcp.setup.finding import Finding

_PATIENCE_S = 30
_HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "callboard-doctor", "version": __version__},
    },
}


def check_client(name: str, project: Path) -> Iterator[Finding]:
    client, findings = CLIENTS[name], list[Finding]()
    for scope in (project, None):
        again = f"Run `callboard install {name}{'' if scope else ' --user'}`."
        try:
            for entry in client.entries(scope, {}):
                findings += _server(name, entry, project, again)
            if client.has_hooks:
                findings += _hooks(name, claude.Hooks(scope).path, again)
            if name == "claude" and scope is None:
                mend = f"Run `claude mcp remove {NAME} -s local`: it hides what `install` writes."
                findings += _server(name, claude.local_entry(project), project, mend)
        except InvalidInputError as error:
            findings.append(Finding(name, "fault", str(error), "Correct that file."))
    yield from findings or [
        Finding(name, "note", "Not set up.", f"Run `callboard install {name}`.")
    ]


def _server(name: str, entry: ConfigEntry, project: Path, again: str) -> Iterator[Finding]:
    document, path = load(entry.path), entry.path
    with blamed(path):
        argv = entry.argv(document)
    if argv is None:
        return
    if complaint := CLIENTS[name].complaint(path):
        yield Finding(name, "fault", complaint, PLAIN_JSON_ONLY)
    if document.get(*entry.keys, "enabled") is False or document.get(*entry.keys, "disabled"):
        yield Finding(name, "note", f"{path} turns the server off.", "Enable it there.")
    ours = [*launcher(), "mcp"]
    if not argv:
        yield Finding(name, "fault", f"{path} names no command.", f"Delete the entry. {again}")
    elif "${" not in argv[0] and not shutil.which(argv[0]):
        yield Finding(name, "fault", f"{path} names {argv[0]}, which cannot be run.", again)
    elif not (_is_this_python(argv[0]) and argv[1 : len(ours)] == ours[1:]):
        detail = f"{path} names a command that is not this installation's, so it was not tried."
        yield Finding(name, "note", detail, again)
    elif failure := _handshake(tuple(argv[len(ours) :]), project):
        mend = "Correct its options there, or install Callboard again."
        yield Finding(name, "fault", f"The server in {path} does not start: {failure}", mend)
    else:
        yield Finding(name, "ok", f"The server in {path} answers.")


def _is_this_python(command: str) -> bool:
    """`python` and `python3` of one environment are the same; its base Python is not."""
    theirs, ours = Path(command), Path(launcher()[0])
    return theirs.parent == ours.parent and theirs.samefile(ours)


def _hooks(name: str, path: Path, again: str) -> Iterator[Finding]:
    document = load(path)
    with blamed(path):
        places = [*claude.our_hooks(document), ("statusLine",)]
    argvs = [claude.hook_argv(document.get(*keys, "command")) for keys in places]
    programs = {argv[0] for argv in argvs if argv}
    if not programs:
        return
    if complaint := CLIENTS[name].complaint(path):
        yield Finding(name, "fault", complaint, PLAIN_JSON_ONLY)
    elif gone := sorted(each for each in programs if not shutil.which(each)):
        yield Finding(name, "fault", f"The hooks in {path} name {gone[0]}, which is gone.", again)
    else:
        yield Finding(name, "ok", f"{path} has the hooks.")


@cache
def _handshake(words: tuple[str, ...], project: Path) -> str | None:
    """What went wrong, if anything. The store is a scratch one, so that the real one is let be."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as errors:
        argv = [*launcher(), "mcp", *with_flags(words, {"--store": scratch})]
        with subprocess.Popen(
            argv, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=project
        ) as server:
            assert server.stdin and server.stdout
            (timer := threading.Timer(_PATIENCE_S, server.kill)).start()
            try:
                with suppress(BrokenPipeError, ValueError):
                    server.stdin.write(json.dumps(_HELLO).encode() + b"\n")
                    reply = json.loads(server.stdout.readline())
                    if dig(reply, ("result", "serverInfo", "name")) == NAME:
                        return None
            finally:
                timer.cancel()
                server.kill()
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return said.removeprefix("callboard: ") or "it did not answer the handshake."
