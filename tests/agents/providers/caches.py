"""Prompt caches, by the rules that providers document. None holds under 1,024 tokens."""

import json
import os

from callboard.models import Usage
from tests.agents.providers.request import APIS
from tests.agents.providers.server import without

_LEAST, _STEP, _LOOKBACK = 1024, 128, 20
_MARKS = ("cache_control", "prompt_cache_breakpoint")


class Cache:
    """With `by_prefix`, any common prefix hits, as with DeepSeek and OpenAI's older models.

    Otherwise only a prefix that ended at a breakpoint does. OpenAI adds one after the last message.
    Anthropic has only those that are marked, and looks back 20 blocks from each.
    """

    def __init__(self, by_prefix):
        self._by_prefix, self._written = by_prefix, set()

    def usage(self, request):
        units, ends, whole = APIS[request.shape].units(request.body), [], ""
        for unit in units:
            ends.append(whole := whole + json.dumps(without(unit, _MARKS)))
        if self._by_prefix:
            shared = (os.path.commonprefix([whole, e]) for e in self._written)  # noqa: RUF071
            common = max(map(len, shared), default=0)
            self._written.add(whole)
            read = common // 4 // _STEP * _STEP
            return Usage(len(whole) // 4, 10, read if read >= _LEAST else 0)
        marks = [n for n, unit in enumerate(units) if unit != without(unit, _MARKS)]
        if request.shape != "anthropic" or "cache_control" in request.body:
            marks.append(len(units) - 1)
        back = _LOOKBACK if request.shape == "anthropic" else len(units)
        seen = {end for mark in marks for end in ends[max(0, mark - back + 1) : mark + 1]}
        read = max(map(len, seen & self._written), default=0) // 4
        writing = {ends[mark] for mark in marks if len(ends[mark]) // 4 >= _LEAST}
        self._written |= writing
        return Usage(len(whole) // 4, 10, read, max(map(len, writing), default=0) // 4 - read)
