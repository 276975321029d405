"""Starts Python programs by forking a template that has done the imports, which is most of a start.

Each is still a real process, with its own pid, descriptors, folder and environment, and it leaves
through the interpreter's own exit. Whatever a fork cannot give is started by `subprocess`, and so
is everything under `COLD_STARTS=1`. A test of what gets imported must use `subprocess` itself.
"""

import atexit
import io
import itertools
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from tests.template import come_to_the_front

CALLBOARD = str(Path(sys.executable).with_name("callboard"))
# Not the commands' own modules: they read $CALLBOARD_STORE as they are imported.
_IMPORTS = (
    "callboard.agents.agent",
    "callboard.aio",
    "callboard.models",
    "callboard.sync",
    "callboard.cli.app",
    "callboard.client.feed.client",
    "callboard.client.opening",
)
_ENVIRONMENT = dict(os.environ)
_READ_AT_START = re.compile("PYTHON.*|LANG(UAGE)?|LC_.*|TZ.*")
# Forks share a hash seed and addresses, which would hide a reliance on either across a restart.
_TURNS = itertools.cycle(range(2))


def start(argv, foreground=False, imports=(), **options):
    """As `subprocess.Popen`. A stream is None, PIPE, DEVNULL or a descriptor.

    `imports` are further modules for the template.
    """
    argv = [*map(str, argv)]
    is_script = argv[0] == sys.executable and argv[1].endswith(".py")
    is_command = argv[0] == CALLBOARD and "serve" not in argv  # A daemon is found by its argv.
    if (
        os.environ.get("COLD_STARTS")
        or sys.platform != "linux"  # The system libraries of macOS do not survive a fork.
        or not (is_script or is_command)
        or options.keys() - {"stdin", "stdout", "stderr", "text", "cwd", "env"}
        or options.get("stderr") == subprocess.STDOUT
        or _read_at_start(options.get("env", os.environ)) != _read_at_start(_ENVIRONMENT)
    ):
        if foreground:
            options["preexec_fn"] = come_to_the_front
        return subprocess.Popen(argv, **options)
    template = (
        template_of(0, "pydantic_ai.models.openai")
        if "--base-url" in argv
        else template_of(next(_TURNS), *imports)
    )
    return Forked(template, argv[is_script:], foreground, **options)


def run(argv, input="", **options):
    """As `subprocess.run`, with the output captured as text."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(argv, text=True, **pipes, **options) as process:
        try:
            out, err = process.communicate(input, timeout=90)
        finally:
            process.kill()
    return subprocess.CompletedProcess(argv, process.returncode, out, err)


def _read_at_start(env):
    return {name: env[name] for name in env if _READ_AT_START.fullmatch(name)}


@cache
def template_of(turn, *more):
    ours, theirs = socket.socketpair()
    program = Path(__file__).with_name("template.py")
    with theirs:
        process = subprocess.Popen(
            [sys.executable, program, str(theirs.fileno()), *_IMPORTS, *more],
            stdin=subprocess.PIPE,  # Python notes whether its streams can seek, and pipes cannot.
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            cwd="/",
            env=_ENVIRONMENT,
        )
    atexit.register(lambda: (ours.close(), process.kill(), process.communicate()))
    return ours, process


def _as_text(data):
    return io.TextIOWrapper(io.BytesIO(data)).read()


class Forked:
    """The part of `subprocess.Popen` that tests use."""

    def __init__(self, template, argv, foreground, text=False, cwd=".", env=os.environ, **streams):
        orders, process = template
        self.args, self.returncode, self._text, self._asked = argv, None, text, False
        self._line, theirs = socket.socketpair()
        with theirs, ExitStack() as sent:
            ends = [theirs.fileno()]
            for number, name in enumerate(("stdin", "stdout", "stderr")):
                ours, end = self._connect(number, streams.get(name))
                setattr(self, name, ours)
                sent.callback(os.close, end)
                ends.append(end)
            socket.send_fds(orders, [b"."], ends)
            order = {"argv": argv, "cwd": os.path.abspath(cwd), "env": dict(env)}
            order["foreground"] = foreground
            theirs.close()
            with suppress(ConnectionError):
                self._line.sendall(json.dumps(order).encode() + b"\n")
            said = self._line.recv(32)
        assert said, process.communicate()[1].decode()
        self.pid = int(said)

    def _connect(self, number, how):
        if how == subprocess.DEVNULL:
            return None, os.open(os.devnull, os.O_RDWR)
        if how != subprocess.PIPE:
            return None, os.dup(number if how is None else how)
        read, write = os.pipe()
        ours, theirs, mode = (read, write, "r") if number else (write, read, "w")
        return open(ours, mode + ("t" if self._text else "b")), theirs

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self._asked:
                self._asked = self._line.send(b".")
            if not select.select([self._line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = int(self._line.recv(32))
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if not self._asked or self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, input=None, timeout=90):
        """`input` must fit in a pipe, unless the program reads it before it writes."""
        deadline = time.monotonic() + timeout
        if self.stdin:
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.writelines([input] if input else [])
        got = {stream: bytearray() for stream in (self.stdout, self.stderr) if stream}
        unfinished = list(got)
        while unfinished:
            left = deadline - time.monotonic()
            if left < 0 or not (ready := select.select(unfinished, [], [], left)[0]):
                raise subprocess.TimeoutExpired(self.args, timeout)
            for stream in ready:
                got[stream] += (data := os.read(stream.fileno(), 1 << 16))
                if not data:
                    unfinished.remove(stream)
        self.wait(max(0, deadline - time.monotonic()))
        finish = _as_text if self._text else bytes
        return tuple(stream and finish(got[stream]) for stream in (self.stdout, self.stderr))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._line:
            for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
                stream.close()
            self.wait()
