from callboard.kernel.feature import Feature
from callboard.kernel.operations import Operation
from callboard.page import (
    agents,
    ahead,
    approvals,
    chains,
    explorer,
    groups,
    jobs,
    output,
    overview,
    plans,
    queue,
    search,
    sessions,
    settings,
    teams,
    transcript,
    troubles,
    waits,
)
from callboard.page.actor import Tallies
from callboard.page.census import Census
from callboard.page.state import Settings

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
