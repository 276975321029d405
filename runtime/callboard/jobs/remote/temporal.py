"""All that we ask of a Temporal server. It is the only module on this side to import the SDK."""

import time
from collections.abc import Coroutine, Mapping
from datetime import timedelta
from typing import Any, Self, TypeVar

from attrs import frozen
from temporalio import exceptions
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import ActivityFailureError, Client
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from callboard.jobs.remote.bridge import on_asyncio
from callboard.jobs.remote.protocol import ACTIVITY, Inquiry
from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.scopes import move_on_after_real

T = TypeVar("T")

_USUAL_ADDRESS = "localhost:7233"
_CONNECT_S = 5
_POLL_S = 75  # A worker's poll lasts up to a minute.
_ONCE = RetryPolicy(maximum_attempts=1)


class OutageError(CallboardError):
    """The server did not answer. Whether it acted is unknown."""


@frozen
class Silence:
    """An exchange that ended with no report."""

    why: str
    worker: str | None
    """The one that took it, if any did."""
    failed: bool
    """The worker raised an error, so asking again would not help."""


class Server:
    def __init__(self, client: Client, patience_s: float) -> None:
        self.client, self.patience_s = client, patience_s

    @classmethod
    async def connect(cls, env: Mapping[str, str], identity: str | None = None) -> Self:
        """By Temporal's own variables and configuration file."""
        try:
            patience_s = float(env.get("CALLBOARD_WORKER_PATIENCE") or 60)
            if not 1 <= patience_s <= 3600:
                raise ValueError("CALLBOARD_WORKER_PATIENCE is from 1 to 3,600 seconds")
            options: Any = ClientConfig.load_client_connect_config(override_env_vars=env)
        except (ValueError, RuntimeError) as error:
            raise InvalidInputError(f"The settings for Temporal are wrong: {error}.") from None
        address = options["target_host"] = options.get("target_host") or _USUAL_ADDRESS

        async def reach() -> Client:
            client = await Client.connect(**options, identity=identity)
            request = DescribeNamespaceRequest(namespace=client.namespace)
            await client.workflow_service.describe_namespace(request, retry=False)
            return client

        why = f"it has not answered in {_CONNECT_S} s"
        with move_on_after_real(_CONNECT_S):
            try:
                return cls(await on_asyncio(reach()), patience_s)
            except (RuntimeError, ValueError, RPCError) as error:
                if getattr(error, "status", None) == RPCStatusCode.NOT_FOUND:
                    raise NotFoundError(
                        f"Temporal at {address}: {error} Set TEMPORAL_NAMESPACE."
                    ) from None
                why = str(error)
        raise OutageError(
            f"Cannot reach Temporal at {address}: {why}. TEMPORAL_ADDRESS names the server."
        )

    async def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            return await on_asyncio(coroutine)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise NotFoundError(str(error)) from None
            if error.status in (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.UNIMPLEMENTED):
                raise InvalidInputError(f"Temporal refused it: {error}") from None
            raise OutageError(f"Temporal cannot be reached: {error}") from None

    async def send(self, id: str, queue: str, inquiry: Inquiry, *, pickup_s: float | None) -> None:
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
        )
        try:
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
                failed = getattr(error.cause, "non_retryable", False)
                return Silence(str(error.cause), worker, failed)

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
