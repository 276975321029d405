"""The tree of actors, which owns everything that is running in a process.

1. An actor's task runs in its parent's nursery, so cancelling an actor cancels its subtree.
   A cancel is final: the next to look for that actor gets a new one.
2. An actor starts with its first message or child, and retires when it has neither. Starting never
   awaits, so a step may do it. A retired actor has no task, and starts again in the same way.
3. A parent has one child of each class and name, so messages to a name are handled in order.
4. A crash is recorded, and costs only the message that met it. The actor runs again within its
   budget, with the same mailbox and nursery, so its children and its siblings go on.
5. Each actor has a supervisor, which bounds its life: that of a core, of a client, or of the root.
   So one parent can hold a command, which goes with its core, and a function, which outlives it.
6. A cancel from outside does not reach the tree, so a cancelled block can still clean up.
"""

import itertools
import traceback
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import Context, copy_context
from typing import Any, Generic, Never, TypeVar
from weakref import WeakValueDictionary

import outcome
import trio
from attrs import Factory, define, frozen

from callboard.kernel.errors import CallboardError
from callboard.kernel.mailbox import Mailbox
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.scopes import clock_is_virtual, open_background

M = TypeVar("M")
A = TypeVar("A", bound="Actor[Any]")

RecordCrash = Callable[[str, str, bool], None]
"""Takes the actor's title, the traceback, and whether the actor was given up."""

_numbers = itertools.count(1)


@frozen
class RestartBudget:
    restarts: int = 5
    within_s: float = 60.0
    first_delay_s: float = 0.02


class Node:
    """One task and its cancel scope, at a place in the tree. A job needs no more than this."""

    kind: str
    restarts = 0

    def __init__(self, supervisor: "Supervisor", parent: "Actor[Any] | None", name: str) -> None:
        self.supervisor, self.parent, self.name = supervisor, parent, name
        self.number = next(_numbers)
        self.context = supervisor.context
        """The task runs in a copy. By default nothing leaks in from whoever happens to start it."""
        self.scope: trio.CancelScope | None = None
        """None while there is no task."""
        self._cancelled = False

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}".rstrip()

    @property
    def cancelled(self) -> bool:
        inherited = self.parent is not None and self.parent.cancelled
        return self._cancelled or self.supervisor.closed or inherited

    def wake(self) -> None:
        """Give it a task, and its ancestors too, unless it has one or is cancelled."""
        if self.scope is None and not self.cancelled:
            assert self.parent
            self.scope = trio.CancelScope()
            self.supervisor.live.add(self)
            self.parent._adopt(self)

    def cancel(self) -> None:
        self._cancelled = True
        if self.scope:
            self.scope.cancel()

    async def live(self) -> None:
        """The body of the task, inside its scope."""
        raise NotImplementedError

    def retired(self) -> None:
        """Called whenever the task ends, for whatever reason."""

    @trio.lowlevel.enable_ki_protection
    async def _task(self) -> None:
        scope = self.scope
        assert scope
        try:
            with scope:
                await self.live()
        except Exception as error:
            self.supervisor.report(self, error, gave_up=True)
        finally:
            if self.scope is scope:
                self._retire()

    def _retire(self) -> None:
        self.scope = None
        self.supervisor._release(self)
        if self.parent:
            self.parent._release(self)
        self.retired()


@define
class _Question(Generic[M]):
    message: M
    answered: trio.Event = Factory(trio.Event)
    reply: outcome.Maybe[Any] | None = None

    def answer(self, reply: outcome.Maybe[Any]) -> None:
        if self.reply is None:
            self.reply = reply
            self.answered.set()


class Actor(Node, Generic[M]):
    """A node with a mailbox of `M` and a nursery. Subclasses set `kind`, and override the hooks."""

    budget = RestartBudget()
    capacity = 10_000
    linger_s = 0.0
    """How long it stays when idle, at least, in case more comes."""

    def __init__(self, supervisor: "Supervisor", parent: "Actor[Any] | None", name: str) -> None:
        super().__init__(supervisor, parent, name)
        self.children: dict[Node, None] = {}
        """Those that have a task, oldest first."""
        self.mailbox = self.new_mailbox()
        self._named: WeakValueDictionary[tuple[type, str], Any] = WeakValueDictionary()
        self._nursery: trio.Nursery | None = None
        self._stirred = trio.lowlevel.ParkingLot()
        self._is_lingering = self._was_busy = False
        self._crashes: deque[float] = deque()

    # Hooks

    async def run(self) -> None:
        """Called at each start and restart, before any message is handled."""

    async def handle(self, message: M) -> Any:
        """Deal with one message. What it returns, or a CallboardError, is the reply to `ask`."""
        raise NotImplementedError(f"The {self.title} takes no messages, and got {message!r}.")

    def has_work(self) -> bool:
        """Whether to stay with no message and no child. Call `stir` when that may have ended."""
        return False

    def gave_up(self, error: Exception) -> None:
        """The budget is spent and the mail dropped. The next message starts it afresh."""

    # For others

    def tell(self, message: M) -> None:
        """Never waits. Raises CallboardError if the mailbox is full. A cancelled actor drops it."""
        self._post(message)

    async def ask(self, message: M) -> Any:
        """Send a message and wait for the reply. Cancelling the call does not withdraw it."""
        self._post(question := _Question(message))
        await question.answered.wait()
        assert question.reply
        return question.reply.unwrap()

    def child(self, cls: type[A], name: str, *args: object) -> A:
        """As `Supervisor.actor`, under this actor and with its supervisor."""
        return self.supervisor.actor(cls, name, *args, under=self)

    def cancel(self) -> None:
        super().cancel()
        for child in list(self.children):
            child.cancel()

    def start_soon(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run a plain task in its nursery, unless it has retired. The task must not raise."""
        if self._nursery and not self.cancelled:
            self._nursery.start_soon(work)

    def stir(self) -> None:
        if self._stirred:
            self._stirred.unpark_all()

    # Messages

    def new_mailbox(self) -> Mailbox[M | _Question[M]]:
        return Mailbox(f"The {self.title}", self.capacity)

    def _post(self, letter: M | _Question[M]) -> None:
        self.mailbox.send(letter)
        self.wake()
        self.stir()
        if self.cancelled:
            self._drop_mail()

    async def _deliver(self, letter: M | _Question[M]) -> None:
        if not isinstance(letter, _Question):
            await self.handle(letter)
            return
        try:
            letter.answer(outcome.Value(await self.handle(letter.message)))
        except CallboardError as refusal:
            letter.answer(outcome.Error(refusal))
        except BaseException as error:
            crashed = isinstance(error, Exception)
            self._refuse(letter, f"hit a bug ({type(error).__name__})" if crashed else "stopped")
            raise

    def _drop_mail(self) -> None:
        while self.mailbox:
            if isinstance(letter := self.mailbox.take(), _Question):
                self._refuse(letter, "stopped")

    def _refuse(self, question: _Question[M], what: str) -> None:
        error = CallboardError(f"The {self.title} {what} before it could answer. Try again.")
        question.answer(outcome.Error(error))

    # Children

    def _adopt(self, child: Node) -> None:
        self.children[child] = None
        if self._nursery:
            start: Callable[..., None] = self._nursery.start_soon
            child.context.run(start, child._task, name=child.title)
        else:
            self.wake()

    def _release(self, child: Node) -> None:
        del self.children[child]
        self._was_busy = True
        if not (self.children or self._is_lingering):
            self.stir()

    # Its life

    async def live(self) -> None:
        async with trio.open_nursery() as self._nursery:
            for child in list(self.children):
                self._adopt(child)
            await self._serve()
            self._retire()  # Leaving a nursery yields, and a message may come meanwhile.

    async def _serve(self) -> None:
        while True:
            try:
                await self.run()
                while await self._wait_for_mail():
                    await self._deliver(self.mailbox.take())
                return
            except Exception as error:
                delay_s = self._crashed(error)
            if delay_s is not None:
                await trio.sleep(delay_s)
            elif not await self._wait_for_mail():
                return
            self.restarts += 1

    async def _wait_for_mail(self) -> bool:
        """False once it is idle."""
        # A virtual clock would jump to the end of the lingering.
        linger_s = 0 if clock_is_virtual() else self.linger_s
        await trio.lowlevel.checkpoint_if_cancelled()
        self._was_busy = True
        while not self.mailbox:
            if self.children or self.has_work():
                await self._stirred.park()
                self._was_busy = True
            elif linger_s and self._was_busy:
                await self._linger(linger_s)
            else:
                return False
        return True

    async def _linger(self, seconds: float) -> None:
        """Children that come and go meanwhile do not wake it, as they may be thousands."""
        self._is_lingering, self._was_busy = True, False
        try:
            with trio.move_on_after(seconds):
                await self._stirred.park()
                self._was_busy = True
        finally:
            self._is_lingering = False

    def _crashed(self, error: Exception) -> float | None:
        """Returns the delay before the restart, or None if the budget is spent."""
        crashes, budget = self._crashes, self.budget
        crashes.append(trio.current_time())
        while crashes[0] < crashes[-1] - budget.within_s:
            crashes.popleft()
        spent = len(crashes) > budget.restarts
        at_fault = self.supervisor.report(self, error, gave_up=spent)
        if not spent:
            return budget.first_delay_s * 2.0 ** (len(crashes) - 1)
        crashes.clear()
        self._drop_mail()
        if at_fault:
            self.gave_up(error)
        return None

    def _retire(self) -> None:
        self._nursery = None
        self._drop_mail()
        super()._retire()


class _Routine(Actor[Never]):
    """An actor whose whole behaviour is one function."""

    work: Callable[[], Awaitable[object]]
    on_give_up: Callable[[Exception], None] | None

    def __init__(self, supervisor: "Supervisor", parent: Actor[Any], kind: str, name: str) -> None:
        self.kind = kind
        super().__init__(supervisor, parent, name)

    async def run(self) -> None:
        await self.work()

    def gave_up(self, error: Exception) -> None:
        if self.on_give_up:
            self.on_give_up(error)


class Root(Actor[Never]):
    """The top of one open runtime's tree."""

    kind = "runtime"

    def __init__(self, record: RecordCrash) -> None:
        super().__init__(Supervisor(self, record), None, "")
        self.scope = trio.CancelScope(shield=True)

    def has_work(self) -> bool:
        return True


class Supervisor:
    """Makes actors, records their crashes, and cancels them all when it closes."""

    def __init__(self, root: Root, record: RecordCrash) -> None:
        self.root, self._record = root, record
        self.context = copy_context()
        self.live: set[Node] = set()
        self.closed = False
        self.on_shortage: Callable[[CallboardError], None] | None = None
        """Takes the place of giving up, which fails work for good, when descriptors run out."""
        self._emptied = trio.lowlevel.ParkingLot()

    def actor(self, cls: type[A], name: str, *args: object, under: Actor[Any] | None = None) -> A:
        """The one actor of this class and name under a parent, by default the root.

        If there is none, it is made as `cls(supervisor, parent, name, *args)`, and not yet started.
        """
        parent = under or self.root
        actor: A | None = parent._named.get((cls, name))
        if actor is None or actor.cancelled:
            actor = parent._named[cls, name] = cls(self, parent, name, *args)
        return actor

    def start(
        self,
        kind: str,
        work: Callable[[], Awaitable[object]],
        *,
        name: str = "",
        under: Actor[Any] | None = None,
        budget: RestartBudget = RestartBudget(),
        on_give_up: Callable[[Exception], None] | None = None,
        context: Context | None = None,
    ) -> Actor[Never]:
        """Start a new actor that runs `work` until it returns, and again after a crash.

        Pass `copy_context()` as `context` if it needs the caller's context variables.
        """
        actor = _Routine(self, under or self.root, kind, name)
        actor.work, actor.budget, actor.on_give_up = work, budget, on_give_up
        if context is not None:
            actor.context = context
        actor.wake()
        return actor

    def report(self, node: Node, error: Exception, *, gave_up: bool) -> bool:
        """Record a crash. Returns False if the fault is the machine's, and not the actor's."""
        if self.on_shortage and (refusal := lack_of_descriptors(error)):
            if gave_up:
                self.on_shortage(refusal)
            return False
        self._record(node.title, "".join(traceback.format_exception(error)), gave_up)
        return True

    def nested(self) -> "Supervisor":
        """One for the actors of a single call, which closes it. They get the caller's context."""
        return Supervisor(self.root, self._record)

    def close(self) -> None:
        """Cancel its actors."""
        self.closed = True
        for node in list(self.live):
            node.cancel()

    async def aclose(self) -> None:
        """Cancel its actors, and wait for them to end, even if the caller is cancelled."""
        self.close()
        with trio.CancelScope(shield=True):
            while self.live:
                await self._emptied.park()

    def _release(self, node: Node) -> None:
        self.live.discard(node)
        if self.closed and not self.live:
            self._emptied.unpark_all()


@asynccontextmanager
async def open_root(record: RecordCrash = lambda *_: None) -> AsyncIterator[Root]:
    """A tree that lasts as long as the block."""
    root = Root(record)
    async with open_background() as nursery:
        nursery.start_soon(root._task, name=root.title)
        try:
            yield root
        finally:
            root.cancel()
