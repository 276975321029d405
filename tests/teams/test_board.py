"""Random actions on a real board, beside a model that says which of them must be refused."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

import callboard

MEMBERS = ("lead", "ann", "bob")
ACTIONS = (
    "add", "add", "claim", "claim", "next", "next", "complete", "complete", "complete", "release",
    "reopen", "depend", "reassign", "delete", "cancel",
)  # fmt: skip


class Model:
    """Works everything out from the whole board, with no index."""

    def __init__(self):
        self.tickets = {}

    def having(self, *states):
        return [id for id, ticket in self.tickets.items() if ticket.state in states]

    def unmet(self, needs):
        return [id for id in self.having("open", "claimed") if id in needs]

    def status(self, id):
        if (ticket := self.tickets[id]).state != "open":
            return ticket.state
        return "blocked" if self.unmet(ticket.needs) else "ready"

    def needed_by(self, id, *states):
        return any(id in self.tickets[other].needs for other in self.having(*states))

    def reaches(self, needs, id):
        return any(need == id or self.reaches(self.tickets[need].needs, id) for need in needs)

    def next_for(self, who):
        given = [id for id in self.having("claimed") if self.tickets[id].given == who]
        return next(iter(given + [id for id in self.tickets if self.status(id) == "ready"]), None)

    def allows(self, action, who, id, needs):
        ticket, status = self.tickets[id], self.status(id)
        holds = status == "claimed" and ticket.holder == who
        may = who == "lead" or ticket.holder in (None, who)
        return {
            "claim": status == "ready" or holds,
            "complete": holds,
            "release": may and status == "claimed",
            "reopen": may and status == "done" and not self.needed_by(id, "claimed"),
            "reassign": who == "lead" and status in ("ready", "claimed"),
            "delete": may and status != "deleted" and not self.needed_by(id, "open", "claimed"),
            "depend": may
            and (ticket.state == "open" or (status == "claimed" and not self.unmet(needs)))
            and not self.reaches(needs, id),
        }[action]

    def move(self, id, state, holder=None, given=None):
        vars(self.tickets[id]).update(state=state, holder=holder, given=given)

    def apply(self, action, who, id, needs, to):
        match action:
            case "claim":
                self.move(id, "claimed", who)
            case "complete":
                self.move(id, "done", who)
            case "release" | "reopen":
                self.move(id, "open")
            case "delete":
                self.move(id, "deleted")
            case "depend":
                self.tickets[id].needs = needs
            case "reassign" if to != self.tickets[id].holder:
                self.move(id, "claimed", to, None if to == who else to)


async def act(rng, model, sessions, teams):
    kept = model.having("open", "claimed", "done")
    action, who, to = rng.choice(ACTIONS), rng.choice(MEMBERS), rng.choice(MEMBERS)
    team, needs = teams[who], rng.sample(kept, min(len(kept), rng.randrange(3)))
    if action == "add" or not kept:
        id = (await team.add("work", blocked_by=needs)).id
        model.tickets[id] = SimpleNamespace(state="open", holder=None, given=None, needs=needs)
    elif action == "next":
        id, claimed = model.next_for(who), await team.claim_next(detach=True)
        assert (claimed and claimed.id) == id
        if id:
            model.move(id, "claimed", who)
    elif action == "cancel":
        await sessions[who].cancel()
        for id in model.having("claimed"):
            if model.tickets[id].holder == who:
                model.move(id, "open")
    else:
        likely = model.having("claimed") if action in ("complete", "release") else []
        id = rng.choice(likely or list(model.tickets))
        seen = await team.ticket(id)
        call = {
            "claim": lambda: team.claim(seen, detach=True),
            "depend": lambda: team.edit(seen, blocked_by=needs),
            "reassign": lambda: team.reassign(seen, to),
        }.get(action, lambda: getattr(team, action)(seen))
        if model.allows(action, who, id, needs):
            await call()
            model.apply(action, who, id, needs, to)
        else:
            with pytest.raises(callboard.CallboardError):
                await call()
            assert await team.ticket(id) == seen


async def check(model, team):
    tickets, info = await team.tickets(), await team.info()
    assert {t.id: (t.status, t.holder, t.blocked_by) for t in tickets} == {
        id: (model.status(id), ticket.holder, ticket.needs)
        for id, ticket in model.tickets.items()
        if ticket.state != "deleted"
    }
    for ticket in tickets:
        unmet = model.unmet(ticket.blocked_by) if ticket.status != "done" else []
        assert ticket.waiting_on == unmet
        assert not (ticket.status == "claimed" and unmet)
    held = sorted((id, member.name) for member in info.members for id in member.tickets)
    assert held == sorted((t.id, t.holder) for t in tickets if t.status == "claimed")
    assert +Counter(info.counts) == Counter(ticket.status for ticket in tickets)
    return tickets


@pytest.mark.parametrize("seed", range(2))
async def test_a_board_follows_its_rules_and_is_the_same_when_reopened(store, seed):
    rng, model, before = random.Random(seed), Model(), []
    for _ in range(3):
        async with callboard.open_runtime(store, serve=False) as runtime:
            sessions = {name: await runtime.session(name) for name in MEMBERS}
            await sessions["lead"].create_team("t")
            teams = {name: await session.join("t") for name, session in sessions.items()}
            assert await check(model, teams["lead"]) == before
            for _ in range(80):
                await act(rng, model, sessions, teams)
                before = await check(model, teams["lead"])
