"""The operation registry: a table of pydantic requests, each with one handler.

Every surface is a view of this table. A handler is one of two shapes:

- A plain function decides and emits its events in one step, so they share a transaction.
- An `async` function waits or reads. It must be safe to call again.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeVar,
    get_type_hints,
    overload,
)

from attrs import frozen
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from callboard.kernel import keys
from callboard.kernel.errors import InvalidInputError

if TYPE_CHECKING:
    from callboard.kernel.core import Core

P = ParamSpec("P")
R = TypeVar("R")

# Any constraint also makes pydantic refuse lone surrogates, which JSON cannot carry.
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Seq = Annotated[int, Field(ge=0, lt=1 << 62)]
Seconds = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]

# Leaves out pydantic's names for a union's branches, and keys such as "PIN=1234".
_FIELD = re.compile(r"(?!constrained-)[\w-]{1,100}")


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


class Request(Model, Generic[R]):
    """Asks for an operation whose reply is an `R`. `op` is its name on the wire."""

    op: ClassVar[str]
    resendable: ClassVar[bool] = True
    """False if its effect is not in the journal, so that a lost reply leaves it unknown."""
    done_once_saved: ClassVar[bool] = False
    """Its reply stands if the core stops during `after`: a refusal would invite a second go."""
    cleans_up: ClassVar[bool] = False
    """It belongs in `finally` blocks, so it is sent even for a caller that is already cancelled."""
    has_text: ClassVar[bool] = True
    """False spares a frequent request, which has only ids, the search for providers' keys."""

    def __class_getitem__(cls, _: Any) -> Any:
        """`R` is for type checkers. pydantic would build a class for each, at import."""
        return cls

    if TYPE_CHECKING:

        def __getattr__(self, argument: str) -> Any: ...

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidInputError(explain(self.op, error)) from None

    def model_post_init(self, _: Any, /) -> None:
        if self.has_text:
            keys.screen(self)


def explain(op: str, error: ValidationError) -> str:
    """Name each wrong field. Text is never quoted, since it may be a secret."""
    problems = []
    for problem in error.errors()[:5]:
        path = (p for p in problem["loc"] if _FIELD.fullmatch(str(p)))
        given = problem["input"]
        shown = repr(given) if isinstance(given, int | float | None) else type(given).__name__
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("missing", "extra_forbidden", "value_error", "too_long"):
            message += f" (got {shown[:40]})"
        problems.append(f"{'.'.join(map(str, path))}: {message}".removeprefix(": "))
    return f"Invalid {op}. {'; '.join(problems)}."


@frozen
class Operation:
    """`before` prepares what the handler needs; `after` holds the reply until its effects show."""

    request: type[Request[Any]]
    handler: Callable[[Any, Any], Any]
    before: Callable[[Any, Any], Awaitable[None]] | None = None
    after: Callable[[Any, Any, Any], Awaitable[None]] | None = None

    repeatable: bool = False
    """Doing it twice is the same as doing it once, so it needs no receipt."""

    @cached_property
    def reply(self) -> Any:
        return get_type_hints(self.handler)["return"]

    @cached_property
    def waits(self) -> bool:
        return inspect.iscoroutinefunction(self.handler)


class Declared(Generic[P, R]):
    """An operation whose signature states its arguments. Calling it makes a checked request."""

    before = after = None

    def __init__(
        self, name: str, function: Callable[..., Any], repeatable: bool, **traits: bool
    ) -> None:
        self.name, self.function, self.repeatable, self._traits = name, function, repeatable, traits
        self.waits = inspect.iscoroutinefunction(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Request[R]:
        names = self.request.model_fields if args else ()
        return self.request(**dict(zip(names, args, strict=False)), **kwargs)

    def handler(self, core: "Core", request: Request[R]) -> Any:
        return self.function(core, **vars(request))

    @cached_property
    def reply(self) -> Any:
        return get_type_hints(self.function)["return"]

    @cached_property
    def request(self) -> type[Request[R]]:
        _, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        model = create_model(
            self.function.__name__.title().replace("_", ""),
            __base__=Request,
            __doc__=inspect.getdoc(self.function),
            __module__=self.function.__module__,
            **fields,
        )
        for name, value in {"op": self.name, **self._traits}.items():
            setattr(model, name, value)
        return model


class _Declarer(Protocol):
    @overload
    def __call__(
        self, function: Callable[Concatenate["Core", P], Coroutine[Any, Any, R]], /
    ) -> Declared[P, R]: ...
    @overload
    def __call__(self, function: Callable[Concatenate["Core", P], R], /) -> Declared[P, R]: ...


def operation(name: str, *, repeatable: bool = False, **traits: bool) -> _Declarer:
    """Declare a function of the core as the operation `name`."""

    def declare(function: Any, /) -> Any:
        return Declared(name, function, repeatable, **traits)

    return declare


AnyOperation = Operation | Declared[..., Any]
