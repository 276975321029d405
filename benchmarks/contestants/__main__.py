import importlib
import json
import os
import sys

module, _, name = sys.argv[1].partition(":")
contestant = getattr(importlib.import_module(f"benchmarks.contestants.{module}"), name)
print(json.dumps(contestant(*json.loads(sys.argv[2]))), flush=True)
os._exit(0)  # DBOS leaves threads running.
