"""A cancel from the page lists all that it would do, and does no more."""

import trio


async def test_a_cancel_lists_what_each_feature_would_lose(virtual_runtime, ask):
    session, child = [await virtual_runtime.session(name) for name in ("ci", "ci/child")]
    await (await virtual_runtime.session("cinema")).spawn(trio.sleep_forever)
    job = await child.spawn(trio.sleep_forever, label="build")
    await session.signal("go")
    await session.schedule(prompt="Look.", every=3600)
    await ask("mail.send", to="ci/child", text="Read\u202e me.")
    listing = await ask("page.cancel", id="session:ci")
    assert listing["effects"] == [
        "Delete schedule-1 (Look.)",
        r"Drop mail-1, which ci/child has not read: Read\u202e me.",
        "Drop the signal go",
        "Cancel job-2 (build)",
    ]
    assert not (await job.info()).settled
    assert await ask("page.cancel", id="session:ci", agreed=listing["effects"]) is None
    assert (await ask("page.cancel", id="session:ci"))["effects"] == []


async def test_work_that_keeps_coming_is_cancelled_only_once_that_is_agreed(virtual_runtime, ask):
    session = await virtual_runtime.session("ci")
    first = await session.spawn(trio.sleep_forever)
    listing = await ask("page.cancel", id="session:ci")
    assert not listing["open_ended"]
    await session.spawn(trio.sleep_forever)
    listing = await ask("page.cancel", id="session:ci", agreed=listing["effects"])
    assert listing["open_ended"] and not (await first.info()).settled
    last = await session.spawn(trio.sleep_forever)
    agreed = {"agreed": listing["effects"], "open_ended": True}
    assert await ask("page.cancel", id="session:ci", **agreed) is None
    assert (await last.info()).status == "cancelled"
