from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

from callboard.client.client import Client, TrioClient, clean_up
from callboard.client.parts import RuntimePart, SessionPart
from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Request
from callboard.waits._generated import GeneratedWait
from callboard.waits.conditions import Target, condition
from callboard.waits.events import Mode
from callboard.waits.ops import Outcome, await_wait, cancel_wait, create_wait, send_signal


class WaitOptions(TypedDict, total=False):
    count: int | None
    """Fire when this many have settled."""
    successes: bool
    """Count only those that succeed."""
    fail_fast: bool
    """Fire at the first failure."""
    timeout: float | None
    """Seconds until the wait ends by itself. What it waits on goes on."""
    key: str | None
    """Give a resumed run the same outcome again, even if the broken-off run had received it."""


class Wait(GeneratedWait):
    """A durable wait. It fires once, whether or not anyone is listening."""

    _wait: str

    def __init__(self, client: Client, id: str) -> None:
        self.id = self._wait = id
        self._client = client

    def __repr__(self) -> str:
        return f"<Wait {self.id}>"

    async def outcome(self) -> Outcome:
        """Wait until it has ended, and mark it resumed, which uses up the signals that it got.

        The mark is saved when this returns. Cancelling this call leaves the wait waiting.
        """
        return await self._client.call(await_wait(wait=self.id))


class FindsWaits(RuntimePart):
    async def wait(self, id: str) -> Wait:
        """The handle of the wait with this `id`. It saves nothing, so it is safe to cancel.

        Raises:
            NotFoundError: There is no such wait, or it has been pruned.
        """
        await (wait := Wait(self._client, id)).info()
        return wait


class HasWaits(SessionPart):
    async def wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        **options: Unpack[WaitOptions],
    ) -> Outcome:
        """Wait until all targets, or any, have settled. A failure is in the outcome, not raised.

        The wait is saved, and a run that resumes after a crash joins it. Cancelling this call
        cancels the wait and no job.

        Args:
            targets: Handles, ids, leaves such as `timer(60)`, conditions, or lists of these.
            mode: Whether `all` must settle, or `any` one.
            options: The keys of `WaitOptions`.

        Raises:
            InvalidInputError: An argument is not valid, or the wait could never fire.
            NotFoundError: A target does not exist.
        """
        return await wait_for(self._client, self.name, targets, mode, options)

    async def create_wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        detach: bool = False,
        **options: Unpack[WaitOptions],
    ) -> Wait:
        """As `wait`, but return a handle at once.

        The wait is saved when this returns. A cancelled call may still have made it.

        Args:
            targets: Handles, ids, leaves such as `timer(60)`, conditions, or lists of these.
            mode: Whether `all` must settle, or `any` one.
            detach: Let it outlive this `open_runtime` block.
            options: The keys of `WaitOptions`.

        Raises:
            InvalidInputError: An argument is not valid, or the wait could never fire.
            NotFoundError: A target does not exist.
        """
        run = None if detach else await self._client.open_run()
        request = _request(self.name, targets, mode, options, run)
        return Wait(self._client, await self._client.call(request))

    async def signal(self, name: str, payload: object = None) -> None:
        """Settle this session's waits on `signal(name)`. With none, it is kept for the next.

        The signal is saved when this returns. A cancelled call may still have sent it.

        Args:
            name: The signal's name.
            payload: The `value` that those waits get.

        Raises:
            InvalidInputError: The payload cannot be stored, or too many such signals are pending.
        """
        stored = values.dump(payload)
        await self._client.call(send_signal(session=self.name, name=name, payload=stored))


async def wait_for(
    client: Client,
    session: str,
    targets: Iterable[Target | Iterable[Target]],
    mode: Mode,
    options: WaitOptions,
) -> Outcome:
    """A wait that ends with this call, unless another caller has joined it."""
    request = _request(session, targets, mode, options, await client.open_run())
    return await client.on_trio(see_through, request)


async def see_through(client: TrioClient, request: Request[str]) -> Outcome:
    id = await client.call(request, shield="once_sent")
    try:
        return await client.call(await_wait(wait=id))
    except BaseException:
        await clean_up(client, cancel_wait(wait=id, unless_shared=True))
        raise


def _request(
    session: str,
    targets: Iterable[Target | Iterable[Target]],
    mode: Mode,
    options: WaitOptions,
    run: str | None,
) -> Request[str]:
    if unknown := options.keys() - WaitOptions.__annotations__.keys():
        raise InvalidInputError(
            f"{min(unknown)!r} is not an option of a wait. The options are: mode, "
            f"{', '.join(WaitOptions.__annotations__)}."
        )
    rule: dict[str, Any] = dict(options)
    timeout, key = rule.pop("timeout", None), rule.pop("key", None)
    question = condition(targets, mode, **rule)
    return create_wait(session=session, condition=question, timeout=timeout, key=key, run=run)
