"""An open page is somebody to ask, however long the browser holds up its timers."""

import time
from concurrent.futures import ThreadPoolExecutor

import callboard
from callboard.models import ScriptedModel, call
from tests.support import PATIENCE_S, eventually
from tests.ui.looking import visit

LONGER_THAN_A_RELOAD_S = 4


def test_an_approval_waits_for_a_page_that_is_not_asking_for_news(page, rt):
    def withhold_news(socket):
        server = socket.connect_to_server()

        def forward(message):
            if "page.tick" not in message or '"after":null' in message:
                server.send(message)

        socket.on_message(forward)

    page.route_web_socket("**/feed*", withhold_news)
    visit(page, rt)
    time.sleep(LONGER_THAN_A_RELOAD_S)

    session = rt.session("lead")
    agent = callboard.Agent(ScriptedModel([call("job_start", commands=["true"]), "over"]))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(session.ask, agent, "go")
        eventually(lambda: session.approvals() or answer.done())
        (approval,) = session.approvals()
        rt.approve(approval.id)
        assert answer.result(PATIENCE_S) == "over"
    assert session.wait("job-1").ok
