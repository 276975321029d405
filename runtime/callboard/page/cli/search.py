import sys
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json, print_table
from callboard.client.opening import look_at
from callboard.kernel.errors import InvalidInputError
from callboard.page.search import Hit, search_store


def search(
    text: Annotated[str, Parameter(help="Found in any case; not a pattern.")],
    /,
    *,
    last: Annotated[
        int, options.AMOUNT, Parameter(alias="-n", help="Stop after the newest N hits.")
    ] = 100,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    if last < 1:
        raise InvalidInputError(f"--last takes a number of hits, not {last}.")

    async def look() -> list[Hit]:
        hits = list[Hit]()
        request = search_store(text=text, session=session, limit=min(last + 1, 1000))
        async with look_at(store) as runtime:
            while True:
                page = await runtime._client.call(request)
                hits += page.hits
                if page.before is None or len(hits) > last:
                    return hits
                request = request.model_copy(update={"before": page.before})

    hits = trio.run(look)
    if json:
        print_json([_flat(hit) for hit in hits[:last]])
    elif hits:
        rows = (map(plain, (h.node.id, h.node.status, h.where, _line(h))) for h in hits[:last])
        print_table([("ID", "STATUS", "IN", "TEXT"), *map(tuple, rows)])
    if len(hits) > last:
        print(f"These are the newest {last:,}; --last shows more.", file=sys.stderr)
    elif not hits and not json:
        print("Nothing found.", file=sys.stderr)
    return 0 if hits else 1


def _line(hit: Hit) -> str:
    return hit.excerpt.text.strip()


def _flat(hit: Hit) -> dict[str, str]:
    node = hit.node
    return {
        "id": node.id,
        "status": node.status,
        "label": node.label,
        "where": hit.where,
        "text": _line(hit),
    }
