"""Commands that a worker runs, by way of Temporal's dev server. The worker is killed too."""

import os
import signal
import sys
from contextlib import closing, contextmanager
from typing import ClassVar

import temporalio.client  # noqa: F401  For every fork.

from tests.campaign import processes
from tests.campaign.audit import FALSE, LOST, TWICE, once
from tests.campaign.ledger import acknowledged
from tests.campaign.loads import script, see_out
from tests.campaign.plan import Setup
from tests.queues.servers import DevServer

QUEUE = "campaign"


async def queued(rt, item, n, dice):
    text = script(item, f"sleep {dice.uniform(0, 0.3):.3f}", code=n % 3)
    job = await (await rt.session("far")).run(text, key=item, queue=QUEUE)
    acknowledged(item, "job.queued", job.id)
    await see_out(item, job)


def queued_commands(seen):
    """The worker comes back within its patience, so each has its true result."""
    for done in seen.ledger.all("done"):
        item, code = done.item, done.n % 3
        yield from once(f"{item} was made a job", {e.id for e in seen.told("job.queued", item)})
        yield from once(f"{item} was launched", seen.noted("launched", item))
        for told in seen.told("job.ended", item):
            if len(seen.events("job.ended", told.id)) > 1:
                yield TWICE, f"{told.id} ({item}) ended more than once"
            if (told.status, told.code) != ("failed" if code else "succeeded", code):
                yield FALSE, f"{told.id} ({item}) was reported as {told.status}, {told.code}"
            if told.output != f"{item}\n":
                yield LOST, f"{told.id} ({item}) has the output {told.output!r}"


class Queues(Setup):
    loads: ClassVar = {"queued": queued}
    checks = (queued_commands,)
    others = ("worker",)
    spread_s = 0.5
    patience_s = 90
    """After a worker's death, its news can take 35 s."""

    @contextmanager
    def surroundings(self):
        with closing(DevServer()) as server:
            server.start()
            os.environ.update(TEMPORAL_CONFIG_FILE=os.devnull, TEMPORAL_ADDRESS=server.address)
            self._start_worker()
            yield
            os.kill(self._worker, signal.SIGKILL)

    def find(self, other):
        return other, self._worker

    def after_kill(self, other):
        os.waitpid(self._worker, 0)
        self._start_worker()

    def _start_worker(self):
        def serve():
            with open("worker.log", "a") as log:
                for stream in (1, 2):
                    os.dup2(log.fileno(), stream)
            words = ["-m", "callboard", "worker", f"--queue={QUEUE}", "--store=worker"]
            os.execv(sys.executable, [sys.executable, *words])

        self._worker = processes.fork(serve)

    def scars(self, seen):
        return {
            "results collected in a later life": seen.outlived("job.sent", seen.events("job.ended"))
        }


SETUP = Queues()
