"""The least that a file of commands can take, eight at a time: no output kept, and no record."""

import os
from pathlib import Path

running, environment = 0, dict(os.environb)
for command in Path("commands").read_text().splitlines():
    if running == 8:
        os.wait()
        running -= 1
    os.posix_spawn("/bin/sh", ["/bin/sh", "-c", command], environment)
    running += 1
for _ in range(running):
    os.wait()
