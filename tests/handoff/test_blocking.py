from callboard import sync


def test_a_blocking_handoff_returns_the_successor():
    with sync.open_runtime(None) as runtime:
        first = runtime.session("work")
        successor = first.handoff()
        assert isinstance(successor, sync.Session)
        assert first.id != successor.id == runtime.session("work").id
