import pytest

import callboard.sync
from tests.client.feed.peers import Site


@pytest.fixture
def site(store):
    with callboard.sync.open_runtime(store) as runtime:
        runtime.session("test")
        yield Site.of(store)


@pytest.fixture
def peer(site):
    with site.peer() as peer:
        yield peer
