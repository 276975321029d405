from callboard.jobs import ops
from callboard.jobs.commands import ops as command_ops
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.commands.service import Commands
from callboard.jobs.functions import ops as function_ops
from callboard.jobs.functions.service import Functions
from callboard.jobs.groups import ops as group_ops
from callboard.jobs.groups.state import Group
from callboard.jobs.leaves import GroupLeaf, JobLeaf
from callboard.jobs.output import ops as output_ops
from callboard.jobs.output.leaves import OutputLeaf
from callboard.jobs.output.service import Outputs
from callboard.jobs.pools import ops as pool_ops
from callboard.jobs.pools.state import Pool
from callboard.jobs.pruning import JobPruning
from callboard.jobs.resuming import ops as resuming_ops
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Feature, Service
from callboard.waits.service import Waits


class JobLeaves(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        leaves = {"job": JobLeaf(core), "group": GroupLeaf(core), "output:": OutputLeaf(core)}
        core.service(Waits).kinds.update(leaves)


JOBS = Feature(
    entities=(Job, Group, Pool),
    operations=(
        *command_ops.OPERATIONS,
        *function_ops.OPERATIONS,
        *ops.OPERATIONS,
        *output_ops.OPERATIONS,
        *group_ops.OPERATIONS,
        *pool_ops.OPERATIONS,
        *resuming_ops.OPERATIONS,
    ),
    services=(
        PrivateFiles,
        Jobs,
        Outputs,
        Commands,
        Functions,
        JobLeaves,
        JobPruning,
        resuming_ops.Witnesses,
    ),
)
