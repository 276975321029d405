"""Owning a store, attaching to its owner, or only looking at it."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any

import trio

from callboard.client.client import Client, Link, TrioClient, open_client
from callboard.client.feed.endpoint import Endpoint
from callboard.client.feed.server import open_feed
from callboard.client.runtime import Runtime
from callboard.features import FEATURES
from callboard.jobs.functions.runner import OnHost
from callboard.jobs.handles.resuming import Resume, Resuming, choice
from callboard.jobs.handles.tracing import export_spans
from callboard.kernel import forks
from callboard.kernel.errors import CallboardError, StoreTakenError
from callboard.kernel.owner import Owner, open_owner, open_read_only
from callboard.kernel.retention import Retain, keep_pruning, seconds_to_retain
from callboard.kernel.scopes import finish_in_thread
from callboard.kernel.store import Store, default_path, locate, require

if TYPE_CHECKING:
    from callboard.workflows.definition import Workflow

Location = str | os.PathLike[str] | EllipsisType
Workflows = Iterable["Workflow[Any]"]


@asynccontextmanager
async def open_runtime(
    store: Location | None = ...,
    *,
    serve: bool | None = None,
    port: int | None = None,
    resume: Resume | None = None,
    retain: Retain | None = None,
    workflows: Workflows = (),
    _on_host: OnHost | None = None,
    _is_script: bool = True,
) -> AsyncIterator[Runtime]:
    """Own a store, or attach to its owner. A store that does not exist is made.

    Leaving the block cancels the jobs and waits attached to it. How it is left decides what its
    keys mean to the next run: after finishing that starts afresh, after an exception it reuses
    what succeeded, and after a crash it joins every job as it stands.

    If something has changed since a run was broken off, a start that would reuse one of its jobs
    raises StaleError.

    Args:
        store: Its folder, by default `$CALLBOARD_STORE` or `.callboard`. None is a store in memory.
        serve: Whether an owner serves the feed. By default it does, unless it is in memory.
        port: The feed's port. By default any that is free.
        resume: Answers StaleError beforehand: "keep" reuses the jobs, and "redo" ends the old run
            and does it all again. By default `$CALLBOARD_RESUME`.
        retain: While the block lasts, prune what settled this long ago: a timedelta, or seconds.
            A pruned key runs again. By default nothing is pruned.
        workflows: Those that this process runs. It takes up any that are unfinished, and leaving
            the block pauses them.

    Raises:
        StoreError: The store is damaged, cannot be written, or has a later format.
    """
    forks.check_not_importing()
    retain_s = None if retain is None else seconds_to_retain(retain)
    path = None if store is None else _locate(store)
    resume = choice(resume)
    resuming = Resuming(path, resume, is_script=_is_script) if path else None
    serving = (path is not None or port is not None) if serve is None else serve
    async with AsyncExitStack() as stack:
        link: Link | None = None
        while link is None:
            try:
                link = await stack.enter_async_context(_own(path, serving, port))
            except StoreTakenError:
                assert path
                link = await _attach(stack, path)
        client = await stack.enter_async_context(open_client(link, _on_host, resuming))
        await client.on_trio(_start_background, retain_s)
        async with _hosting(client, workflows):
            yield Runtime(client)


@asynccontextmanager
async def connect(
    store_or_url: Location = ...,
    *,
    resume: Resume | None = None,
    retain: Retain | None = None,
    workflows: Workflows = (),
    _on_host: OnHost | None = None,
    _outlast_shutdown: bool = True,
) -> AsyncIterator[Runtime]:
    """As `open_runtime`, but never the owner: a store that has none gets a daemon.

    Args:
        store_or_url: The store's folder, as for `open_runtime`, or the `url` of its feed.
        resume: As for `open_runtime`.
        retain: As for `open_runtime`.
        workflows: As for `open_runtime`.

    Raises:
        CallboardError: The owner cannot be reached or started.
    """
    from callboard.client.feed.client import open_link
    from callboard.client.feed.reach import PATIENCE_S, Reached, knock, reach

    forks.check_not_importing()
    retain_s = None if retain is None else seconds_to_retain(retain)
    is_url = isinstance(store_or_url, str) and "://" in store_or_url
    path = None if is_url else _locate(store_or_url)
    resuming = Resuming(path, choice(resume))
    find: Callable[[], Reached | None]
    if path:
        find = partial(reach, path, start=True)
    else:
        find = partial(knock, Endpoint.from_url(str(store_or_url)), PATIENCE_S)
    try:
        reached = await trio.to_thread.run_sync(find, abandon_on_cancel=True)
    except ConnectionError as error:
        raise CallboardError(f"{error}. Connect by the store's folder instead.") from None
    assert reached
    async with (
        open_link(path, reached, outlast_shutdown=_outlast_shutdown) as link,
        open_client(link, _on_host, resuming) as client,
    ):
        await client.on_trio(_start_background, retain_s)
        async with _hosting(client, workflows):
            yield Runtime(client)


@asynccontextmanager
async def look_at(store: Location) -> AsyncIterator[Runtime]:
    """A store as it is at this moment, read from the disk. Nothing is written, started or taken."""
    with Store.look(require(_locate(store))) as held:
        async with open_read_only(held, FEATURES) as link, open_client(link) as client:
            yield Runtime(client)


async def _start_background(client: TrioClient, retain_s: float | None) -> None:
    export_spans(client)
    if retain_s is not None:
        pruning = partial(keep_pruning, client.call, retain_s, lambda: client.run)
        client.supervisor.start("retention", pruning)


def _hosting(client: Client, workflows: Workflows) -> AbstractAsyncContextManager[None]:
    if not workflows:
        return nullcontext()
    from callboard.workflows.host.actor import open_host

    return open_host(client, workflows)


def _locate(store: Location) -> Path:
    return locate(default_path() if isinstance(store, EllipsisType) else store)


@asynccontextmanager
async def _own(path: Path | None, serving: bool, port: int | None) -> AsyncIterator[Owner]:
    unattended = False
    try:
        async with (
            _holding(path, serving) as held,
            open_owner(held, FEATURES) as owner,
            AsyncExitStack() as stack,
        ):
            if serving:
                feed = await stack.enter_async_context(open_feed(owner, port, daemon=False))
                owner.url = feed.endpoint.url
            try:
                yield owner
            finally:
                # A daemon would take over a port that the program chose, and may need again.
                watched = serving and bool(feed.pages) and not port
                needed = watched or (serving and owner.has_work_to_start())
                unattended = needed and not held.is_gone()  # Or a daemon would make it anew.
    finally:
        if unattended and path:
            await _hand_over(path)


@asynccontextmanager
async def _holding(path: Path | None, serving: bool) -> AsyncIterator[Store]:
    """Taking a store can wait for a reader or upgrade a journal, and closing it syncs the disk."""
    if path is None:
        with Store.own(None) as held:
            yield held
        return
    stack = ExitStack()
    owning = Store.own(path, serves=serving, while_waiting=trio.from_thread.check_cancelled)
    try:
        yield await trio.to_thread.run_sync(stack.enter_context, owning)
    finally:
        await finish_in_thread(stack.close)


async def _hand_over(path: Path) -> None:
    """An owner is needed to start detached jobs that are still queued, or to serve an open page."""
    from callboard.client.feed.reach import start_daemon

    with trio.CancelScope(shield=True), suppress(CallboardError):  # The next open will do, too.
        await trio.to_thread.run_sync(start_daemon, path)


async def _attach(stack: AsyncExitStack, path: Path) -> Link | None:
    """None if the owner has left meanwhile."""
    from callboard.client.feed.client import open_link
    from callboard.client.feed.reach import reach

    reached = await trio.to_thread.run_sync(
        partial(reach, path, start=False), abandon_on_cancel=True
    )
    return await stack.enter_async_context(open_link(path, reached)) if reached else None
