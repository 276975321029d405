"""`place` runs a test twice: its host owns the store, or connects to an owner on another thread."""

import gc
import logging
import threading

import pytest

import callboard.sync


@pytest.fixture(params=["open_runtime", "connect"])
def place(request, store):
    """Takes `callboard.aio` or `callboard.sync`, and gives the block to enter."""
    if request.param == "open_runtime":
        yield lambda host: host.open_runtime(store)
    else:
        with callboard.sync.open_runtime(store):
            yield lambda host: host.connect(store)


@pytest.fixture(autouse=True)
def _nothing_left_behind(caplog):
    gc.freeze()  # So that the collection below looks only at what this test made.
    yield
    gc.collect()
    gc.unfreeze()
    records = caplog.get_records("call") + caplog.records
    assert [each.getMessage() for each in records if each.levelno >= logging.WARNING] == []
    assert "callboard" not in [thread.name for thread in threading.enumerate()]
