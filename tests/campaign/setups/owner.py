"""A program that owns its store, with every kind of work that needs nothing else."""

from contextlib import contextmanager

from tests.campaign import audit, figures, workflows
from tests.campaign.loads import LOADS
from tests.campaign.plan import Setup
from tests.writeback.repos import Repo


class Owner(Setup):
    loads = LOADS | {"workflow": workflows.workflow}
    checks = (*audit.CHECKS, audit.repository, workflows.workflows)
    early = ("opening",) * 3 + ("resuming",) * 2

    @contextmanager
    def surroundings(self):
        Repo.make().sh("echo staged > mine; git add mine")
        yield

    def scars(self, seen):
        return figures.scars(seen) | workflows.scars(seen)


SETUP = Owner()
