"""All that we ask of a Temporal server. It is the only module on this side to import the SDK."""

import concurrent.futures
import time
from collections.abc import Coroutine, Mapping
from datetime import timedelta
from typing import Any, Self, TypeVar

import trio
from attrs import frozen
from temporalio import exceptions
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import ActivityFailureError, Client
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, Priority, RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.service import PayloadLimitsConfig, RetryConfig, RPCError, RPCStatusCode

from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.scopes import move_on_after_real
from callboard.queues.bridge import on_asyncio
from callboard.queues.protocol import ACTIVITY, Inquiry

T = TypeVar("T")

_USUAL_ADDRESS = "localhost:7233"
_CONNECT_S = 5
_POLL_S = 75  # A worker's poll lasts up to a minute.
_LEAST_RETENTION_S = 3600
_RECONNECT_S = 20  # A worker's polls back off to about ten seconds during an outage.
_ONCE = RetryPolicy(maximum_attempts=1)


class OutageError(CallboardError):
    """The server did not answer. Whether it acted is unknown."""


@frozen
class Silence:
    """An exchange that ended with no report."""

    why: str
    worker: str | None
    """The one that took it, if any did."""


class Server:
    def __init__(self, client: Client, patience_s: float, retention_s: float) -> None:
        self.client, self.patience_s = client, patience_s
        self._sending = trio.CapacityLimiter(16)
        self.retention_s = max(retention_s, _LEAST_RETENTION_S)
        """How long it remembers that an id has been used."""
        self._steady_at = 0.0

    @classmethod
    async def connect(cls, env: Mapping[str, str], worker: str | None = None) -> Self:
        """By Temporal's own variables and configuration file."""
        patience_s, options = _read_settings(env)
        address = options["target_host"] = options.get("target_host") or _USUAL_ADDRESS
        if worker is None:  # We try again ourselves, and must know that there was an outage.
            options["retry_config"] = RetryConfig(max_retries=1)

        async def reach() -> Self:
            quiet = PayloadLimitsConfig(payloads_warn_size=0)
            client = await Client.connect(**options, identity=worker, payload_limits=quiet)
            request = DescribeNamespaceRequest(namespace=client.namespace)
            about = await client.workflow_service.describe_namespace(request, retry=False)
            if not about.namespace_info.capabilities.standalone_activities:
                raise InvalidInputError(
                    f"Temporal at {address} has no standalone activities in the namespace "
                    f"{client.namespace}. Queues need server 1.31 or later, with them enabled."
                )
            return cls(client, patience_s, about.config.workflow_execution_retention_ttl.seconds)

        why = f"it has not answered in {_CONNECT_S} s"
        with move_on_after_real(_CONNECT_S):
            try:
                return await on_asyncio(reach())
            except InvalidInputError:
                raise
            except (RuntimeError, ValueError, RPCError) as error:
                if getattr(error, "status", None) == RPCStatusCode.NOT_FOUND:
                    raise NotFoundError(
                        f"Temporal at {address}: {error} Set TEMPORAL_NAMESPACE."
                    ) from None
                why = str(error)
        if key := options.get("api_key"):
            why = why.replace(key, "(the API key)")
        raise OutageError(
            f"Cannot reach Temporal at {address}: {why}. TEMPORAL_ADDRESS names the server."
        )

    @property
    def is_steady(self) -> bool:
        """Whether workers have had time to come back since the last outage."""
        return time.monotonic() >= self._steady_at

    async def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            return await on_asyncio(coroutine)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise NotFoundError(str(error)) from None
            if error.status in (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.UNIMPLEMENTED):
                raise InvalidInputError(f"Temporal refused it: {error}") from None
            why = str(error)
        except concurrent.futures.CancelledError:  # The SDK's word for a poll that was cut off.
            why = "it dropped the call"
        self._steady_at = time.monotonic() + _RECONNECT_S
        raise OutageError(f"Temporal cannot be reached: {why}")

    async def send(
        self, id: str, queue: str, inquiry: Inquiry, *, pickup_s: float | None, priority: int = 0
    ) -> None:
        """Safe to repeat, for as long as the namespace remembers the id."""
        starting = self.client.start_activity(
            ACTIVITY,
            inquiry.model_dump_json(exclude_defaults=True).encode(),
            id=id,
            task_queue=queue,
            schedule_to_start_timeout=timedelta(seconds=pickup_s) if pickup_s else None,
            start_to_close_timeout=timedelta(seconds=inquiry.hold_s + self.patience_s / 4),
            id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
            id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
            retry_policy=_ONCE,
            # Temporal has five levels, of which 1 goes first and 3 is the usual one.
            priority=Priority(min(5, max(1, 3 - priority)) if priority else None),
        )
        try:
            async with self._sending:
                await self._call(starting)
        except exceptions.ActivityAlreadyStartedError:
            return

    async def answer(self, id: str) -> bytes | Silence:
        async def outcome() -> bytes | Silence:
            handle = self.client.get_activity_handle(id, result_type=bytes)
            try:
                return await handle.result()
            except ActivityFailureError as error:
                worker = (await handle.describe()).last_worker_identity or None
                return Silence(str(error.cause), worker)

        return await self._call(outcome())

    async def recall(self, id: str) -> None:
        """It ends at once if no worker has taken it. A worker that has will answer as usual."""
        await self._call(self.client.get_activity_handle(id).cancel())

    async def is_polled(self, queue: str) -> bool:
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        asking = self.client.workflow_service.describe_task_queue(
            request, timeout=timedelta(seconds=_CONNECT_S)
        )
        pollers = (await self._call(asking)).pollers
        return any(time.time() - each.last_access_time.seconds < _POLL_S for each in pollers)


def _read_settings(env: Mapping[str, str]) -> tuple[float, Any]:
    given = env.get("CALLBOARD_WORKER_PATIENCE") or "60"
    if not (given.isdecimal() and 1 <= int(given) <= 3600):
        raise InvalidInputError("CALLBOARD_WORKER_PATIENCE is whole seconds, from 1 to 3600.")
    try:
        return int(given), ClientConfig.load_client_connect_config(override_env_vars=env)
    except (ValueError, RuntimeError, OSError) as error:
        why = str(error).partition("\n")[0]  # The rest quotes the file, which may hold a key.
        raise InvalidInputError(f"The settings for Temporal are wrong: {why}.") from None
