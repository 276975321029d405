"""DBOS from nothing to its first result."""

import os

from dbos import DBOS

DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})


@DBOS.workflow()
def first():
    return 1


DBOS.launch()
os._exit(first() - 1)
