"""A program that prints each module of a package that cannot be imported first.

Order matters only within a cycle. So one process imports everything and notes who asks for whom,
and then each module that lies on a cycle is imported first in a process of its own.
"""

import builtins
import gc
import importlib
import os
import sys
from collections import defaultdict
from pathlib import Path


def modules_of(package):
    return sorted(
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        for path in package.rglob("*.py")
        if path.stem != "__main__"
    )


def imports_among(names):
    """It includes those made by a function that a module calls as it loads."""
    edges = defaultdict(set, {name: {name.rpartition(".")[0]} for name in names})
    statement, function = builtins.__import__, importlib.import_module

    def note(*targets):
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>" or "__file__" not in frame.f_globals:
            frame = frame.f_back
        edges[frame.f_globals["__name__"]].update(targets)

    def by_statement(name, globals=None, locals=None, fromlist=(), level=0):
        module = statement(name, globals, locals, fromlist, level)
        if fromlist:
            name = module.__name__
        if name in names:
            note(name, *(f"{name}.{each}" for each in fromlist or ()))
            if fromlist and "__getattr__" in vars(module):  # It imports only for the first to ask.
                note(*(getattr(getattr(module, each), "__module__", name) for each in fromlist))
        return module

    def by_function(name, package=None):
        note((module := function(name, package)).__name__)
        return module

    builtins.__import__, importlib.import_module = by_statement, by_function
    for name in sorted(names):
        function(name)
    return {name: edges[name] & names for name in names}


def is_on_a_cycle(name, edges):
    reached, pending = set(), [name]
    while pending:
        pending += (new := edges[pending.pop()] - reached)
        reached |= new
    return name in reached


def in_a_fork(function, *arguments):
    """Whether it succeeds. The fork has nothing of the package loaded."""
    if not (pid := os.fork()):
        function(*arguments)
        os._exit(0)
    return not os.waitpid(pid, 0)[1]


def write_cycles(names, descriptor):
    edges = imports_among(names)
    os.write(descriptor, " ".join(name for name in names if is_on_a_cycle(name, edges)).encode())


def main(package, *libraries):
    gc.disable()
    for library in libraries:
        importlib.import_module(library)
    reading, writing = os.pipe()
    if not in_a_fork(write_cycles, set(modules_of(Path(package))), writing):
        sys.exit(1)
    os.close(writing)
    with open(reading) as cycles:
        for name in sorted(cycles.read().split()):
            if not in_a_fork(importlib.import_module, name):
                print(name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
