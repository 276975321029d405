"""The ways in which a store is used while it is killed. Each module has one `SETUP`."""

import importlib

SHARES = {
    "owner": 3,
    "attached": 2,
    "upkeep": 1,
    "crew": 1,
    "upgrade": 1,
    "frameworks": 1,
    "queues": 1,
}
"""Of the kills."""


def setup_named(name):
    """Some take seconds to import, so each waits until it is asked for."""
    return importlib.import_module(f"{__name__}.{name}").SETUP
