"""A websocket client starts, signals and follows a workflow."""

import json
from urllib.parse import urlsplit

import pytest
import trio
from trio_websocket import open_websocket_url

import callboard
from tests.feed import RefusedError, open_feed
from tests.support import PATIENCE_S


@callboard.workflow
async def order(flow, item, *, count):
    return [await flow.step(str.upper, item), count, await flow.receive("approved")]


async def test_the_events_of_its_job_include_its_steps_and_no_other_workflows(store):
    async with (
        callboard.open_runtime(store, workflows=[order]) as rt,
        open_feed(rt) as request,
    ):
        await request("session.open", session="shop")
        start = {"session": "shop", "name": "order", "keywords": '{"count": 2}'}
        await request("workflow.start", arguments='["other"]', **start)
        (id,) = (await request("workflow.start", arguments='["tea"]', **start)).jobs
        with pytest.raises(RefusedError, match="JSON array"):
            await request("workflow.start", arguments='"tea"', **start)

        page, steps, ended = urlsplit(rt.url), [], None
        url = f"ws://{page.netloc}/feed?after=0&job={id}&{page.fragment}"
        async with open_websocket_url(url) as watching:
            with trio.fail_after(PATIENCE_S):
                while not ended:
                    for event in json.loads(await watching.get_message())["events"]:
                        ended = event if event["type"] == "job.ended" else ended
                        if step := event.get("step"):
                            steps.append(step.get("result"))
                        if step and step.get("status") == "begun":
                            await request("workflow.signal", job=id, name="approved", payload="1")

        assert steps == ['"TEA"', None, "1"]
        assert json.loads(ended["result"]) == ["TEA", 2, 1]
        timeline = await request("workflow.timeline", job=id)
        assert [row.title for row in timeline.rows][1:] == ["receive approved", "approved"]
