import os
from contextlib import ExitStack

import pytest

from tests.agents.providers import SHAPES, Provider


@pytest.fixture(params=SHAPES)
def shape(request):
    return request.param


@pytest.fixture
def serve(monkeypatch):
    """Starts a Provider. No variable of the developer's then names a real one."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    with ExitStack() as stack:
        yield lambda *script, **options: stack.enter_context(Provider(*script, **options))


@pytest.fixture
async def session(owner):
    return await owner.session("test")
