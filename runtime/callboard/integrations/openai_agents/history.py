"""What the model is shown: the SDK's history, with our news put in, and less what a brief replaced.

The SDK's own list cannot be changed from outside, and its filters may rewrite it at any turn. So
items are known by what they are and not by their place, and news follows the item that it followed
when it came, or the last one before that which is left. No I/O.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import orjson

from callboard.agents.conversations.values import Message
from callboard.integrations.openai_agents.items import Item, item_of

Key = tuple[object, int]


class ModelInput:
    def __init__(self) -> None:
        self.is_replaced = False
        self._given: dict[Key, Item] = {}
        self._hidden = set[Key]()
        self._shown: list[tuple[Key | None, Item]] = []
        """Our own have no key."""

    @property
    def given(self) -> list[Item]:
        """The SDK's history, as it last was."""
        return list(self._given.values())

    @property
    def shown(self) -> list[Item]:
        return [item for _, item in self._shown]

    def new_in(self, items: Iterable[Item]) -> list[Item]:
        return [item for key, item in _keyed(items) if key not in self._given]

    def follow(self, items: Iterable[Item]) -> None:
        """The SDK's history is now `items`."""
        self._given = dict(_keyed(items))
        ours_after, last = defaultdict[Key | None, list[tuple[None, Item]]](list), None
        for key, item in self._shown:
            if key is None:
                ours_after[last].append((None, item))
            elif key in self._given:
                last = key
        self._shown = [*ours_after[None]]
        for key, item in self._given.items():
            if key not in self._hidden:
                self._shown += [(key, item), *ours_after.get(key, ())]

    def add(self, news: list[Message], *, replaces: bool) -> list[Item]:
        """Returns the `news` as items."""
        if replaces:
            self.is_replaced = True
            self._hidden |= {key for key, item in self._given.items() if not _instructs(item)}
            self._shown = [(key, item) for key, item in self._shown if _instructs(item)]
        items = [item_of(each) for each in news]
        self._shown += [(None, item) for item in items]
        return items


def _instructs(item: Item) -> bool:
    return item.get("role") in ("system", "developer")


def _keyed(items: Iterable[Item]) -> Iterator[tuple[Key, Item]]:
    """A call and its result go by their id, so that a filter may shorten them."""
    counts = Counter[object]()
    for item in items:
        call = item.get("call_id")
        what = (item.get("type"), call) if call else orjson.dumps(item, default=str)
        counts[what] += 1
        yield (what, counts[what]), item
