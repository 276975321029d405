"""Turns the end of a submitted ticket's job into its verdict, in the same transaction.

The job is an ordinary command, so it runs on through a crash, and its end is recorded once.

If a person completed the ticket, its holder gets a failure as mail.
"""

from callboard.agents.conversations.excerpts import excerpt_of
from callboard.agents.conversations.news import how_it_ended
from callboard.agents.subagents.ops import Subagents
from callboard.jobs.events import JobEnded
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.secrets import brief
from callboard.teams import events as e
from callboard.teams.service import Teams
from callboard.teams.state import NOTE_CHARS, Ticket


class Checks(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._teams = core.service(Teams)
        self._tickets = {
            ticket.submission.job: ticket.id
            for ticket in core.entities.live(Ticket)
            if ticket.submission
        }
        """By the job that decides on each."""
        self._teams.subscribe(e.TicketSubmitted, self._on_submit)
        self._teams.subscribe(JobEnded, self._on_job)
        for withdrawn in (e.TicketReopened, e.TicketDeleted):
            self._teams.subscribe(withdrawn, lambda event: self._call_off(event.id))

    def _on_submit(self, event: e.TicketSubmitted) -> None:
        self._tickets[event.job] = event.id

    def _call_off(self, ticket: str) -> None:
        jobs = self.core.service(Jobs)
        for id in [job for job, its in self._tickets.items() if its == ticket]:
            del self._tickets[id]
            if job := jobs.live.get(id):
                jobs.cancel(job, f"{ticket} has been taken from its holder")

    def _on_job(self, ending: JobEnded) -> None:
        if (id := self._tickets.pop(ending.id, None)) is None:
            return
        ticket = self.core.entities.get(Ticket, id)
        if (submission := ticket.submission) is None:  # Its lease has lapsed in this very step.
            return
        if ending.status == "succeeded":
            completed = e.TicketCompleted(id, submission.result, submission.by)
            self._teams.change(self._teams.team_of(ticket), completed)
        else:
            self._give_back(ticket, submission, ending)

    def _give_back(self, ticket: Ticket, submission: e.TicketSubmitted, ending: JobEnded) -> None:
        team, orphaned = self._teams.team_of(ticket), ticket.orphaned
        head = f"{ending.id} {ending.status} ({brief(how_it_ended(ending), 200)})."
        tail = excerpt_of(self.core, self.core.entities.get(Job, ending.id)).within(NOTE_CHARS)
        report = f"{head}\n{tail}".rstrip()
        self._teams.change(team, e.TicketReturned(ticket.id, report))
        if orphaned:
            self._teams.lose([ticket], orphaned)
        elif ticket.holder and submission.by != ticket.holder:  # Otherwise it waits for the job.
            text = f"{ticket.id} is not done, and is still yours: {report}"
            self.core.service(Subagents).notify(team.members[ticket.holder].lineage, text)
