from callboard.agents.approvals import view as approvals
from callboard.agents.view import agent as agents
from callboard.agents.view import transcript
from callboard.handoff.view import chains
from callboard.jobs.view import groups, jobs, output
from callboard.jobs.view.census import Census
from callboard.kernel.feature import Feature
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
        overview.next_tick,
        overview.get_overview,
        explorer.get_explorer,
        jobs.view_job,
        groups.view_group,
        waits.view_wait,
        sessions.view_run,
        sessions.view_session,
        troubles.view_crash,
        jobs.list_rows,
        agents.view_agent,
        teams.view_team,
        teams.view_ticket,
        ahead.view_ahead,
        plans.view_plan,
        queue.view_queue,
        troubles.view_troubles,
        chains.view_chain,
        chains.change_setting,
        transcript.view_transcript,
        transcript.read_passage,
        approvals.read_summary,
        output.read_window,
        search.search_store,
        search.search_output,
        settings.save_settings,
    ),
    services=(Tallies, Census),
)
