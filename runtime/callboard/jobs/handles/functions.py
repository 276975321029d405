"""Starts calls of a function: in this process, in worker processes, or on a queue."""

from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from callboard.client.client import Client, TrioClient, local
from callboard.jobs.functions import calls
from callboard.jobs.functions.calls import Call, Function
from callboard.jobs.functions.ops import spawn_functions
from callboard.jobs.handles import hosting
from callboard.jobs.handles.resuming import Inputs
from callboard.jobs.options import Start
from callboard.jobs.start import Started
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Request
from callboard.kernel.slices import in_turns

if TYPE_CHECKING:
    from callboard.jobs.processes.errands import Address

Spawned = tuple[Started, Sequence[Call | None]]
"""With each job's call, which a retry needs if it is this process that makes it."""


async def start_functions(
    client: Client,
    function: Callable[..., Any],
    arguments: list[tuple[Any, ...]],
    *,
    process: bool = False,
    queue: str | None = None,
    batch: int | None = None,
    on_trio: bool = False,
    **start: Unpack[Start],
) -> Spawned:
    """`on_trio` is for our own functions, which run on Trio whatever the host uses."""
    calls.check_function(function)
    if batch is not None:
        _check_batch(batch, queue, grouped=start.get("grouped", False))
    await hosting.add_origin(client, start)
    digests = None
    if start.get("key"):
        from callboard.jobs.functions.digests import main_script, of_calls

        computed = await in_turns(of_calls(function, arguments), client.checkpoint)
        digests, start["former_digests"] = computed.each, computed.former
        start["script"] = main_script() if computed.names_main else None
    # Our own functions run agents, which go on from their transcripts whatever has changed.
    inputs = None if on_trio else Inputs(arguments, function)
    if not process and queue is None:
        request = spawn_functions(
            function=calls.name_of(function),
            threaded=not calls.is_async(function),
            count=len(arguments),
            digests=digests,
            **start,
        )
        return await _host(client, request, function, arguments, inputs, on_trio=on_trio)
    from callboard.jobs.processes import errands

    address, texts = errands.pack(function, arguments)
    address = replace(address, on_asyncio=await client.on_trio(_serves_asyncio))
    if queue is None:
        call = await client.on_trio(_process_caller, address, errands.main_program(), None)
        return await _host_in_processes(client, address, call, texts, digests, inputs, start)
    from callboard.queues.ops import send_jobs, temporal_settings

    request = send_jobs(
        queue=queue,
        settings=temporal_settings(),
        function=address,
        arguments=texts,
        digests=digests,
        together=batch or 1,
        **start,
    )
    return await client.on_trio(hosting.start, request, inputs, None), [None] * len(texts)


async def start_packed(
    client: Client, address: "Address", texts: list[str], at_once: int, **start: Unpack[Start]
) -> Started:
    """Start calls that are already packed, in worker processes. A key alone tells them apart."""
    await hosting.add_origin(client, start)
    main = address.module if address.is_main else None
    call = await client.on_trio(_process_caller, address, main, at_once)
    digests = [str(place) for place in range(len(texts))]
    return (await _host_in_processes(client, address, call, texts, digests, None, start))[0]


def _check_batch(batch: object, queue: str | None, *, grouped: bool) -> None:
    if not grouped:
        raise InvalidInputError("`batch` is for map(). spawn() starts one call.")
    if queue is None:
        raise InvalidInputError("`batch` is for jobs on a queue. Give queue= too.")
    from callboard.queues.protocol import MOST_BATCH

    if not isinstance(batch, int) or not 1 <= batch <= MOST_BATCH:
        raise InvalidInputError(f"`batch` is from 1 to {MOST_BATCH:,}; got {batch!r}.")


async def _host_in_processes(
    client: Client,
    address: "Address",
    call: Callable[..., Any],
    texts: list[str],
    digests: list[str] | None,
    inputs: Inputs | None,
    start: Start,
) -> Spawned:
    request = spawn_functions(
        function=str(address), process=True, count=len(texts), digests=digests, **start
    )
    return await _host(client, request, call, [(text,) for text in texts], inputs, on_trio=True)


async def _host(
    client: Client,
    request: Request[Started],
    call: Callable[..., Any],
    arguments: list[tuple[Any, ...]],
    inputs: Inputs | None,
    *,
    on_trio: bool,
) -> Spawned:
    function = function_of(request, call, copy_context(), on_trio=on_trio)
    held = [(function, args) for args in arguments]
    return await client.on_trio(hosting.start, request, inputs, held), held


def function_of(
    request: Request[Started], call: Callable[..., Any], context: Context, *, on_trio: bool = False
) -> Function:
    """What the runner needs, to make the calls that `request` records."""
    timeout_s = request.timeout_s
    if request.process:  # It is timed by the real clock, once its worker is ready.
        call, timeout_s = partial(call, timeout_s), None
    return Function(
        call,
        request.threaded,
        context,
        timeout_s,
        request.max_output,
        on_trio,
        request.session,
        request.function,
        request.trace,
    )


@local
async def _serves_asyncio(client: TrioClient) -> bool:
    return client.on_host is not None


@local
async def _process_caller(
    client: TrioClient, address: "Address", main: str | None, at_once: int | None
) -> Callable[..., Any]:
    from callboard.jobs.processes.pool import Processes

    return client.resource(Processes).caller(address, main, at_once)
