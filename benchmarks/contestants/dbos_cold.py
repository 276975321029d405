"""DBOS from nothing to its first result. With --leave, it then exits in the ordinary way."""

import os
import sys

from dbos import DBOS

DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})


@DBOS.workflow()
def first():
    return 1


DBOS.launch()
assert first() == 1
if "--leave" not in sys.argv:
    os._exit(0)
