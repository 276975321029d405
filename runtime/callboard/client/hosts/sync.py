"""Callboard for plain programs: the runtime is on a thread of its own, and each call blocks."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Any

from callboard.client import opening, runtime
from callboard.client.hosts._generated import Runtime
from callboard.client.hosts.future import Future
from callboard.client.hosts.portal import Portal, PortalClient
from callboard.jobs.handles.resuming import Resume
from callboard.kernel.retention import Retain


def open_runtime(
    store: opening.Location | None = ...,
    *,
    serve: bool | None = None,
    port: int | None = None,
    resume: Resume | None = None,
    retain: Retain | None = None,
    workflows: opening.Workflows = (),
) -> AbstractContextManager[Runtime]:
    """`callboard.open_runtime` for a `with` block. Its handles work from any thread.

    `store`, `serve`, `port`, `resume`, `retain` and `workflows` mean the same, and it raises the
    same errors.
    """
    return _hosted(
        opening.open_runtime(
            store, serve=serve, port=port, resume=resume, retain=retain, workflows=workflows
        )
    )


def connect(
    store_or_url: opening.Location = ...,
    *,
    resume: Resume | None = None,
    retain: Retain | None = None,
    workflows: opening.Workflows = (),
) -> AbstractContextManager[Runtime]:
    """`callboard.connect` for a `with` block.

    `store_or_url`, `resume`, `retain` and `workflows` mean the same.
    """
    return _hosted(opening.connect(store_or_url, resume=resume, retain=retain, workflows=workflows))


@contextmanager
def _hosted(opened: AbstractAsyncContextManager[runtime.Runtime]) -> Iterator[Runtime]:
    portal, error = Portal(opened), None
    try:
        portal.thread.start()
        portal.opened.block()
        yield Runtime(runtime.Runtime(PortalClient(portal, _block)))
    except BaseException as leaving:
        error = leaving
        raise
    finally:
        if portal.parent.is_here:  # A forked child has no runtime to close.
            portal.leave(error)
            portal.closed.block()
            portal.conclude()


async def _block(future: Future[Any]) -> None:
    future.block()
