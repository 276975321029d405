from callboard.agents.approvals import view as approvals
from callboard.agents.view import agent as agents
from callboard.agents.view import transcript
from callboard.handoff.view import chains
from callboard.jobs.view import groups, jobs, output
from callboard.jobs.view.census import Census
from callboard.kernel.feature import Feature
from callboard.kernel.operations import Operation
from callboard.learning import view as queue
from callboard.page import explorer, overview, search, settings, troubles
from callboard.page.service import Tallies
from callboard.page.state import Settings
from callboard.schedules import view as ahead
from callboard.sessions import view as sessions
from callboard.teams.view import teams
from callboard.waits import view as waits
from callboard.writeback import view as plans

PAGE = Feature(
    entities=(Settings,),
    operations=(
        Operation(overview.NextTick, overview.next_tick),
        Operation(overview.GetOverview, overview.get_overview),
        Operation(explorer.GetExplorer, explorer.get_explorer),
        Operation(jobs.ViewJob, jobs.view_job),
        Operation(groups.ViewGroup, groups.view_group),
        Operation(waits.ViewWait, waits.view_wait),
        Operation(sessions.ViewRun, sessions.view_run),
        Operation(sessions.ViewSession, sessions.view_session),
        Operation(troubles.ViewCrash, troubles.view_crash),
        Operation(jobs.ListRows, jobs.list_rows),
        Operation(agents.ViewAgent, agents.view_agent),
        Operation(teams.ViewTeam, teams.view_team),
        Operation(teams.ViewTicket, teams.view_ticket),
        Operation(ahead.ViewAhead, ahead.view_ahead),
        Operation(plans.ViewPlan, plans.view_plan),
        Operation(queue.ViewQueue, queue.view_queue),
        Operation(troubles.ViewQueueTroubles, troubles.view_troubles),
        Operation(chains.ViewChain, chains.view_chain),
        Operation(chains.ChangeSetting, chains.change_setting),
        Operation(transcript.ViewTranscript, transcript.view_transcript),
        Operation(transcript.ReadPassage, transcript.read_passage),
        Operation(approvals.ReadSummary, approvals.read_summary),
        Operation(output.ReadWindow, output.read_window),
        Operation(search.Search, search.search),
        Operation(search.SearchOutput, search.search_output),
        Operation(settings.SaveSettings, settings.save_settings),
    ),
    services=(Tallies, Census),
)
