"""Holds off Python's cycle collector for the length of a step.

A large step makes many objects and keeps them all, so the collector would search the heap again and
again, and find nothing. Only a pause of ours is ever undone.
"""

import gc
import os

_paused = False


def pause() -> None:
    global _paused
    if gc.isenabled():
        gc.disable()
        _paused = True


def resume() -> None:
    global _paused
    if _paused:
        _paused = False
        gc.enable()


os.register_at_fork(after_in_child=resume)  # Another thread may fork in the middle of a step.
