"""Ways to find things on the page, as a user would."""

from urllib.parse import urlencode

from playwright.sync_api import expect


def visit(page, rt, view=None):
    page.goto(rt.url + (f"&{urlencode({'view': view})}" if view else ""))
    # Within one document this only changes the fragment, and the old view lingers until then.
    expect(page.locator(".focused .tab.active")).to_have_attribute("data-key", view or "overview")
    expect(page.locator(".focused .panel").locator("h1, .empty").first).to_be_attached()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    """One that has just appeared or moved is `aria-disabled`, so `click` waits for it to settle."""
    return page.get_by_role("button", name=name, exact=True)


def agree(page):
    """Say yes to the question that an action asks first. Returns what it listed."""
    dialog = page.get_by_role("dialog")
    expect(dialog).to_be_visible()
    effects = dialog.get_by_role("listitem").all_inner_texts()
    dialog.get_by_role("button", name="Yes").click()
    return effects


def output(page):
    return page.get_by_role("group", name="Output", exact=True)


def summary(page):
    return page.locator(".focused .title .summary")


def count(page, status):
    return page.locator(f".counts [data-open='jobs:{status}'] b")


def in_explorer(page, address):
    return page.locator(f"#explorer a[data-open='{address}']")


def fill_store(rt, text="plain"):
    """One of everything, with `text` wherever a user's words go. Returns every view's address."""

    def fail():
        raise ValueError(text)

    session = rt.session("ci")
    printer = session.run(f"printf '%s\\n' '{text}'; exit 1", label=text)
    jobs = [printer, session.spawn(fail), session.spawn(lambda: text)]
    group = session.create_group(text, *jobs)
    session.signal("go", text)
    wait = session.create_wait(group, "signal:go")
    wait.outcome()
    things = [each.id for each in (*jobs, group, wait)]
    return ["overview", *things, "run-1", "session:ci", "jobs:failed", f"search:{text[:12]}"]
