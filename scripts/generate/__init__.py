"""Writes each `_generated.py`, `sync.py` and docs/api-reference.md: `python -m scripts.generate`.

Run it after any change to a handle or to an operation that has `@method`, and commit what it
writes. It reads the source as text, so it also mends a merge conflict in those files.

To give a feature its methods (`tasks/` is the example):

1. Give each operation the signature that its method should have. Arguments before the `*` are
   positional, in the method and in the command. Put `session`, `run` and `once` after it. Where
   the wire has another name, use `Wire("lock_s")`. Add `reads=True` to `@operation` if it saves
   nothing.
2. Write its docstring with `Args:` and `Raises:`. An argument that is not under `Args:` takes the
   `Field(description=...)` of its type. The generator adds InvalidInputError, and the sentences on
   what is saved and what cancelling leaves. If those would be false, write the method by hand.
3. Put `@method("Task.read")` above `@operation`. `kernel/methods.py` has the options.
   Stack the marks for several methods.
4. Make the handle a subclass of `GeneratedTask`, from the `_generated` module of its own folder.
   Annotate in its class body what it supplies: `_task: str` fills each argument named `task`, so
   set `self._task` in `__init__`. `Session` supplies its name as `session`, and `Runtime` None.
   `run` is `client.run`, which is None until the run is open. `once` is left to the core.
5. With `returns="Task"`, each required parameter of the constructor gets what the calling handle
   supplies under that name, or else the reply if it has the reply's type, or else `reply.NAME`.
6. Methods with logic stay in the feature's `handles.py`: on the handle, or for `Session` and
   `Runtime`, in a subclass of `SessionPart` or `RuntimePart` (`client/parts.py`). Import
   operations inside them. A new handle needs `__init__(self, client, ...)` and `__repr__`, and an
   annotation for each public attribute that is not text. Its blocking twin is then generated.
7. Make each command that only sends one operation with `Commands.add` (`cli/derived.py`).
8. Give the methods that are written by hand full docstrings. tests/test_generated.py checks that
   each names its arguments.
"""

import subprocess
import sys
from pathlib import Path

from scripts.generate import blocking, methods
from scripts.generate.source import Package, find_handles

ROOT = Path(__file__).parents[2]
_HEAD = "# Do not edit. After a change or a conflict, run `python -m scripts.generate`.\n"


def files(root: Path = ROOT / "runtime/callboard") -> dict[Path, str]:
    package = Package(root)
    handles = find_handles(package)
    texts = methods.modules(package, handles)
    for path, text in texts.items():
        package.put(path, text)
    texts[root / "client/hosts/_generated.py"] = blocking.module(handles)
    texts[root / "sync.py"] = blocking.exports(handles)
    return {path: _tidied(_HEAD + text) for path, text in texts.items()}


def _tidied(text: str) -> str:
    for command in ("check --fix-only --select I,F401,UP,RUF022", "format"):
        ruff = [sys.executable, "-m", "ruff", *command.split(), "--quiet"]
        ruff += ["--stdin-filename", "runtime/callboard/_generated.py"]
        text = subprocess.check_output(ruff, input=text, cwd=ROOT, encoding="utf-8")
    return text
