"""The files that hold what a job needs and the journal must not, such as its environment.

1. A file is named by the hash of its whole content, so jobs with the same needs share one.
2. `NAME` has no provider's key, and stays until its jobs are pruned.
3. If there were keys, `NAME.keys` is the whole, for as long as a live job or schedule needs it.
   It goes once the end of the last is committed, or after a crash, at the next open.

A retry of a settled job gets the same providers' keys while the owner remembers them, which it does
for its last 256 environments. After that it takes them from whoever retries.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from callboard.jobs.commands import fingerprints, withholding
from callboard.jobs.events import JobQueued, JobRetried
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel import api_keys, secrets
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.feature import Service
from callboard.kernel.files import write_private
from callboard.kernel.store import explained

_FOLDER = "job-env"
_FORMAT_1_NAME = "[0-9a-f]" * 24
"""These files were saved whole."""
_MOST_REMEMBERED = 256


class PrivateFiles(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.in_use: list[Callable[[], Iterable[str]]] = []
        """Each names those that another feature keeps for jobs to come."""
        self._users: dict[str, set[str]] = {}
        """The live jobs of each file whose keys are on disk."""
        self._idle: set[str] = set()
        self._remembered: dict[str, bytes] = {}
        self._listening = False
        self._last_kept = ""

    def recover(self) -> None:
        store = self.core.store
        if store.read_only or not (root := store.path or store.scratch):
            return
        for path in (root / _FOLDER).glob(_FORMAT_1_NAME):
            with suppress(OSError, ValueError):  # A store on a full disk must open, to be pruned.
                if (public := withholding.without_keys(data := path.read_bytes())) != data:
                    write_private(path.with_suffix(".keys"), data)
                    write_private(path, public)
        for path in (root / _FOLDER).glob("*.keys*"):
            if path.suffix == ".keys":
                self._track(path.stem)
            else:  # A crash left this draft.
                path.unlink(missing_ok=True)
        for job in self._jobs.live.values() if self._users else ():
            self._hold(job)

    @property
    def _jobs(self) -> Jobs:
        return self.core.service(Jobs)

    @property
    def _folder(self) -> Path:
        return self.core.store.folder(_FOLDER)

    def path(self, name: str) -> Path:
        """Of the whole, for a live job."""
        return self._folder / (f"{name}.keys" if name in self._users else name)

    def read(self, name: str) -> bytes:
        with explained(self._folder):
            return self._remembered.get(name) or self.path(name).read_bytes()

    def learn_secrets(self, job: Job, output: str = "") -> None:
        """Those of a job that an earlier owner started, which some of its `output` may hold."""
        for name in job.files:
            with suppress(CallboardError):  # What it printed can still be read.
                secrets.learn(withholding.secrets_in(self.read(name), output))

    def blanking(self, job: Job) -> Callable[[str], str]:
        """A function, for any thread, that blanks keys and secrets in the output of `job`."""
        self.learn_secrets(job)
        withheld = []
        for name in job.files:
            with suppress(CallboardError):
                withheld.append(withholding.fingerprints_in(self.read(name)))
        keys = api_keys.known()
        return lambda text: secrets.blank(api_keys.redact(fingerprints.blank(withheld, text), keys))

    def remember(self, data: bytes) -> str:
        """Let `read` find `data` for a while, with nothing saved."""
        name = _name_of(data)
        self._remembered.pop(name, None)
        self._remembered[name] = data
        if len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return name

    def keep(self, data: bytes) -> str:
        """Save `data` for the jobs that this step queues, and return its name."""
        name = _name_of(data)
        if is_new := name != self._last_kept:
            secrets.learn(withholding.secrets_in(data))
        if name in self._users:
            self._last_kept = name
            return name
        path, public = self._folder / name, withholding.without_keys(data)
        with explained(self._folder.parent):
            if is_new or not path.exists():  # A power cut may have left it short.
                self.core.store.write(path, public)
            if public != data:
                self.core.store.write(path.with_suffix(".keys"), data)
                self._track(self.remember(data))
        self._last_kept = name
        return name

    def refill(self, job: Job, name: str, inherited: bytes) -> bytes | None:
        """A settled job's file with keys in it again, or None if it needs none.

        They are its own while this process remembers them, and after that the retrying caller's.
        """
        if name in self._remembered:
            return self._remembered[name]
        whole, missing = withholding.with_keys(data := self.read(name), inherited)
        if missing:
            raise CallboardError(
                f"{job.id} ran with {', '.join(missing)}, and a provider's key is not kept once "
                "its job has settled. Set that in your environment and retry; if the job does not "
                "need it, set it to nothing."
            )
        return None if whole == data and name not in self._users else whole

    def stored(self) -> Iterator[str]:
        kept = (path for path in self._folder.iterdir() if path.suffix != ".keys")
        return (path.name for path in kept if path.name != ".gitignore")

    def delete(self, name: str) -> None:
        if not self._users.get(name):
            self._withdraw(name)
            (self._folder / name).unlink(missing_ok=True)

    # Who needs the keys

    def release(self, job: Job) -> None:
        """`job` has settled."""
        if self._users:
            self.core.after_commit(partial(self._let_go, job))

    def review(self) -> None:
        """Another feature may have stopped using a file."""
        if self._idle:
            self.core.after_commit(self._sweep)

    def _track(self, name: str) -> None:
        self._users[name] = set()
        self._idle.add(name)
        self.review()
        if not self._listening:  # Only now, so that a store with no keys pays nothing for each job.
            self._listening = True
            self.core.subscribe(JobQueued, self._on_queued)
            self.core.subscribe(JobRetried, self._on_queued)

    def _on_queued(self, event: JobQueued | JobRetried) -> None:
        if job := self._jobs.live.get(event.id):
            self._hold(job)

    def _hold(self, job: Job) -> None:
        for name in job.files:
            if name in self._users:
                self._users[name].add(job.id)
                self._idle.discard(name)

    def _let_go(self, job: Job) -> None:
        again = self._jobs.live.get(job.id)
        for name in self._users.keys() & job.files:
            if not (again and name in again.files):
                self._users[name].discard(job.id)
            if not self._users[name]:
                self._idle.add(name)
        self._sweep()

    def _sweep(self) -> None:
        for name in self._idle and self._idle.difference(*(names() for names in self.in_use)):
            with suppress(OSError):  # The next sweep tries again.
                self._withdraw(name)

    def _withdraw(self, name: str) -> None:
        if name in self._users:
            self.path(name).unlink(missing_ok=True)
            del self._users[name]
            self._idle.discard(name)


def _name_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()
