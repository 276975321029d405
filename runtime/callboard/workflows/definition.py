"""`@callboard.workflow`, and what code inside a workflow can ask about itself."""

import inspect
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, overload

from callboard.kernel.errors import CallboardError, InvalidInputError

if TYPE_CHECKING:
    from callboard.workflows.host.steps import RunningStep

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

flow_here: ContextVar[Any] = ContextVar("callboard.current_flow", default=None)
step_here: ContextVar["RunningStep | None"] = ContextVar("callboard.current_step", default=None)


class OutcomeUnknownError(CallboardError):
    """A step with `once=True` was cut off. It may have taken effect, so it was not run again."""


class Workflow(Generic[T_co]):
    """What `@workflow` makes of a function. Register it with `workflows=`, and `start` it."""

    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
        if not inspect.isfunction(function) and not inspect.ismethod(function):
            raise InvalidInputError(f"A workflow is a function, not a {type(function).__name__}.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidInputError(f"{function.__name__} is a generator, and not a workflow.")
        update_wrapper(self, function)
        self.function, self.name = function, function.__name__ if name is None else name
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = inspect.signature(function)
        if not (isinstance(self.name, str) and 0 < len(self.name) <= 200):
            raise InvalidInputError(f"A workflow's name is 1 to 200 characters, not {name!r}.")
        if not self._signature.parameters:
            raise InvalidInputError(f"The workflow {self.name} must take `flow` first.")

    def __repr__(self) -> str:
        return f"<Workflow {self.name}>"

    def __call__(self, flow: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Run it as a part of the workflow whose `flow` this is."""
        return self.function(flow, *args, **kwargs)

    def _check(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        try:
            self._signature.bind(None, *args, **keywords)
        except TypeError as error:
            raise InvalidInputError(f"The workflow {self.name} cannot start: {error}.") from None


def name_to_start(workflow: object, args: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    """The name of a workflow that was given as itself or by name, if the arguments may fit."""
    if isinstance(workflow, Workflow):
        workflow._check(args, keywords)
        return workflow.name
    if not isinstance(workflow, str):
        raise InvalidInputError(
            f"{workflow!r:.100} is not a workflow. Mark it @callboard.workflow, or use spawn()."
        )
    return workflow


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[..., Coroutine[Any, Any, T]], /) -> Workflow[T]: ...
    @overload
    def __call__(self, function: Callable[..., T], /) -> Workflow[T]: ...


@overload
def workflow(
    function: Callable[..., Coroutine[Any, Any, T]], /, *, name: str | None = None
) -> Workflow[T]: ...
@overload
def workflow(function: Callable[..., T], /, *, name: str | None = None) -> Workflow[T]: ...
@overload
def workflow(*, name: str | None = None) -> _Decorator: ...
def workflow(function: Any = None, /, *, name: str | None = None) -> Any:
    """Make a function a workflow, which finishes by itself after a crash or a deploy.

    Args:
        function: It takes a `Flow`, and then the arguments of its start. An `async def` runs on the
            program's loop. A plain `def` runs in a thread, where the methods of its flow block.
        name: The name under which it is stored and started. By default, the function's.

    Raises:
        InvalidInputError: It is not a function that takes a flow.
    """
    return (lambda it: Workflow(it, name)) if function is None else Workflow(function, name)


def current_flow() -> Any:
    """The `Flow` of the workflow that is running this code. None outside one, and inside a step."""
    return None if step_here.get() else flow_here.get()


def current_step() -> "RunningStep":
    """The step of a workflow that is running this code.

    Raises:
        CallboardError: There is none.
    """
    if step := step_here.get():
        return step
    raise CallboardError("current_step() works only in a function that flow.step() is running.")
