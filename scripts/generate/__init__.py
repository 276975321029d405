"""Writes `sync.py` and each `_generated.py`: `python -m scripts.generate`, or `make docs`."""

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
