from callboard.kernel.feature import Feature
from callboard.kernel.operations import Operation
from callboard.page import (
    agents,
    ahead,
    approvals,
    chains,
    details,
    explorer,
    output,
    overview,
    plans,
    queue,
    search,
    settings,
    teams,
    transcript,
    troubles,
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
        Operation(details.ViewJob, details.view_job),
        Operation(details.ViewGroup, details.view_group),
        Operation(details.ViewWait, details.view_wait),
        Operation(details.ViewRun, details.view_run),
        Operation(details.ViewSession, details.view_session),
        Operation(details.ViewCrash, details.view_crash),
        Operation(details.ListRows, details.list_rows),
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
