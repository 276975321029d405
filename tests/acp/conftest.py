import pytest


@pytest.fixture
async def own_session(owner):
    """For tests that would show nothing more if they also ran over a websocket."""
    return await owner.session("test")
