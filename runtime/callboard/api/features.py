"""The one list of features. Each may use the services of those before it."""

from callboard.jobs.feature import JOBS
from callboard.kernel.pruning import KERNEL
from callboard.sessions.ops import SESSIONS
from callboard.waits.ops import WAITS

FEATURES = (KERNEL, SESSIONS, WAITS, JOBS)
