"""Real repositories of notes, which owe nothing to the machine's Git configuration."""

import hashlib
import os
import subprocess
from pathlib import Path

from pydantic import BaseModel

from callboard.writeback import Kind, Records, Update


class Note(BaseModel):
    id: str
    text: str = "new"


def isolate(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def update(id, was="old\n"):
    return Update(Note(id=id), hashlib.sha256(was.encode()).hexdigest())


def plan():
    return [Note(id="a"), update("old")]


def notes_in(root):
    return Records("notes", [Kind(Note, "notes/{id}.md", lambda note: note.text)], root=root)


class Repo:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.notes = notes_in(self.root)

    @classmethod
    def make(cls, root="repo", options=""):
        (repo := cls(root)).root.mkdir()
        repo.sh(f"""
            git init -q -b main --template= {options}
            printf '[user]\\nname=Owner\\nemail=owner@example.com\\n' >> .git/config
            printf '[maintenance]\\nauto=false\\n' >> .git/config
            mkdir notes; echo old > notes/old.md; echo mine > mine
            echo 'mode: safe-auto' > writeback.yml; git add .; git commit -qm start
        """)
        return repo

    def sh(self, commands):
        done = subprocess.run(["sh", "-ec", commands], cwd=self.root, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().rstrip("\n")

    @property
    def head(self):
        return self.sh("git rev-parse HEAD")

    @property
    def status(self):
        return self.sh("git --no-optional-locks status --porcelain -uall").splitlines()

    @property
    def leftovers(self):
        return [*self.root.glob(".git/**/*.lock"), *self.root.glob(".git/**/aside")]

    def files(self):
        """Everything, Git's own included, but for the empty file by which plans take turns."""
        paths = (path for path in self.root.rglob("*") if path.is_file() and path.name != "guard")
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}

    async def apply(self, owner, changes=None, base=None):
        session = await owner.session("test")
        return await session.apply(self.notes, changes or plan(), base=base or self.head)

    def sign_with(self, commands):
        """They run in the middle of an apply: after it is judged, before the branch is locked."""
        (program := self.root.parent / "signer").write_text(
            f"#!/bin/sh -e\ncat > /dev/null\n{commands}\n"
            "printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
            "printf -- '-----BEGIN PGP SIGNATURE-----\\nseal\\n-----END PGP SIGNATURE-----\\n'\n"
        )
        program.chmod(0o755)
        self.sh(f"git config commit.gpgSign yes; git config gpg.program '{program}'")
