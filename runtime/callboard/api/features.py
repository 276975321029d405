"""The one list of features. Each may use the services of those before it."""

from callboard.api.watching import WATCHING
from callboard.approvals.ops import APPROVALS
from callboard.conversations.ops import CONVERSATIONS
from callboard.goals.ops import GOALS
from callboard.handoff.ops import HANDOFF
from callboard.jobs.feature import JOBS
from callboard.kernel.pruning import KERNEL
from callboard.mail.actor import MAIL
from callboard.page.ops import PAGE
from callboard.schedules.ops import SCHEDULES
from callboard.sessions.ops import SESSIONS
from callboard.teams.feature import TEAMS
from callboard.todos.ops import TODOS
from callboard.waits.ops import WAITS

FEATURES = (
    KERNEL,
    SESSIONS,
    WAITS,
    JOBS,
    TODOS,
    MAIL,
    APPROVALS,
    CONVERSATIONS,
    GOALS,
    SCHEDULES,
    TEAMS,
    HANDOFF,
    PAGE,
    WATCHING,
)
OPERATIONS = {each.request: each for feature in FEATURES for each in feature.operations}
