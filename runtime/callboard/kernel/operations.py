"""An operation is one typed, documented function of the core. Every surface is a view of it.

    @operation("job.nudge")
    def nudge_job(
        core: Core,
        *,
        job: Name,
        log: AbsolutePath | None = None,
        lock_for: Annotated[Seconds, Wire("lock_s")] = 0,
        **options: Unpack[Limits],
    ) -> Nudged:
        '''The summary. `Args:` describes the fields, here or in a TypedDict's docstring.'''

    class Limits(TypedDict, total=False):
        retries: Annotated[int, Field(ge=0), Default(0)]

- `nudge_job(job="job-1")` makes a checked request, for `client.call`. Wrong arguments raise
  `ArgumentsError`. `nudge_job.function(core, job="job-1")` runs the body, with no checks.
- The keys of `**options` are flat arguments. The body gets every one, and one with no `Default` is
  required. `nudge_job.parameters` lists all arguments alike. Take `TypedDict` from
  `typing_extensions`: Python 3.11's forgets its bases, and so their descriptions.
- `Wire` and `Default` go in the outermost `Annotated`. A request's fields have the wire's names.
- An `AbsolutePath`, at any depth, is made absolute in the caller's process. The wire refuses a
  relative one. `sent_as` converts any other argument there.
- A plain function is one step: its events and its receipt share a transaction.
- An `async` function may be run again from the top, after a lost reply or a rebuilt core. To
  change state, it awaits what it needs, then `reply = await core.decide(step)`, then awaits the
  effects. `step` is a plain function that returns the reply, and takes effect only once.
- A parameter named `once` that the caller leaves empty gets a token, the same at each try. Stamp
  it on an effect outside the journal, so as to know it again. Before an effect that cannot be
  stamped, `await core.at_most_once()`.
"""

import inspect
import os
import re
from collections.abc import Callable, Coroutine, Iterator
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    NotRequired,
    ParamSpec,
    Protocol,
    Required,
    Self,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

from attrs import define, field, frozen
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    ValidationInfo,
    create_model,
)

from callboard.kernel import api_keys
from callboard.kernel.errors import ArgumentsError, Problem

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

    from callboard.kernel.core import Core

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_FROM_THE_WIRE = "wire"


def _absolute(path: object, info: ValidationInfo) -> object:
    if isinstance(path, os.PathLike):
        path = os.fspath(path)
    if not isinstance(path, str):
        return path
    path = os.path.expanduser(path)
    if info.context != _FROM_THE_WIRE:
        return os.path.abspath(path)
    if not os.path.isabs(path):
        raise ValueError("give an absolute path, since the store's owner has another directory")
    return path


def sent_as(wire_type: Any, convert: Callable[[Any], object]) -> GetPydanticSchema:
    """Marks an argument that Python callers may give in looser forms than the wire takes."""

    def before(given: object, info: ValidationInfo) -> object:
        return given if info.context == _FROM_THE_WIRE else convert(given)

    checked = Annotated[wire_type, BeforeValidator(before)]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(checked))


# Any constraint also makes pydantic refuse lone surrogates, which JSON cannot carry.
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Seq = Annotated[int, Field(ge=0, lt=1 << 62)]
Seconds = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]
ABSOLUTE = BeforeValidator(_absolute)
AbsolutePath = Annotated[str, Field(max_length=4096), ABSOLUTE]

# Leaves out pydantic's names for a union's branches, and keys such as "PIN=1234".
_FIELD = re.compile(r"(?!constrained-)[\w-]{1,100}")
_SUBJECT = re.compile(r"^(?:Input|String|Value|List|Tuple|Dictionary)(?= should )")
_UNPARSED = {
    "int_parsing": "it should be a whole number",
    "float_parsing": "it should be a number",
    "bool_parsing": "it should be true or false",
}
_ARGS_SECTION = re.compile(r"\n*^Args:\n((?:    .*\n?)+)", re.MULTILINE)
_ARGS_ENTRY = re.compile(r"^    (\w+): (.*(?:\n     .*)*)", re.MULTILINE)


@frozen
class Wire:
    """An argument's name on the wire, where that is not its name in Python."""

    name: str


@frozen(eq=False)  # `Annotated` caches by equality, and 0 == 0.0 == False.
class Default:
    """The default of a TypedDict's key."""

    value: object


@frozen
class Parameter:
    """One argument of an operation, whether it is in the signature or is a key of `**options`."""

    name: str
    wire_name: str
    annotation: Any
    default: Any
    """`...` if it is required."""
    description: str | None
    is_option: bool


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
    operation: ClassVar["Operation[..., Any, Any]"]

    def __class_getitem__(cls, _: Any) -> Any:
        """`R` is for type checkers. pydantic would build a class for each, at import."""
        return cls

    if TYPE_CHECKING:

        def __getattr__(self, argument: str) -> Any: ...

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise ArgumentsError(self.op, _problems(error, self.operation.python_names)) from None

    @classmethod
    def from_wire(cls, arguments: dict[str, Any]) -> Self:
        request = cls.__new__(cls)
        try:
            validate = cls.__pydantic_validator__.validate_python
            validate(arguments, self_instance=request, context=_FROM_THE_WIRE)
        except ValidationError as error:
            raise refusal(cls.op, error) from None
        return request

    def model_post_init(self, _: Any, /) -> None:
        if self.operation.has_text:
            api_keys.screen(self)


def refusal(subject: str, error: ValidationError) -> ArgumentsError:
    return ArgumentsError(subject, _problems(error, {}))


def explain(subject: str, error: ValidationError) -> str:
    return str(refusal(subject, error))


def _problems(error: ValidationError, renamed: dict[str, str]) -> list[Problem]:
    """Name each wrong field. Text is never quoted, since it may be a secret."""
    problems = []
    for problem in error.errors()[:5]:
        path = [part for part in problem["loc"] if _FIELD.fullmatch(str(part))]
        path[:1] = (renamed.get(str(name), name) for name in path[:1])
        problems.append(Problem(tuple(path), _in_words(problem)))
    return problems


def _in_words(problem: "ErrorDetails") -> str:
    kind, given = problem["type"], problem["input"]
    message = _SUBJECT.sub("it", problem["msg"].removeprefix("Value error, "))
    if kind in ("missing", "extra_forbidden", "value_error", "too_long"):
        return message
    if not isinstance(given, str):
        shown = repr(given) if isinstance(given, int | float | None) else type(given).__name__
        return f"{message} (got {shown[:40]})"
    if kind in ("string_pattern_mismatch", "string_too_short") and not given.strip():
        return "it should not be empty"
    return _UNPARSED.get(kind, message)


@define(eq=False, slots=False)
class Operation(Generic[P, R, T]):
    """An operation with the arguments `P` and the reply `R`, whose function returns `T`.

    Nothing is built until it is first used, since a program uses few of them.
    """

    name: str
    __wrapped__: Callable[..., T] = field(alias="function")
    repeatable: bool = False
    """Doing it twice is the same as doing it once, so it needs no receipt."""
    reads: bool = False
    """It saves nothing, so its command only looks at the store, and its method says so."""
    done_once_saved: bool = False
    """Its reply stands if the core stops during its effects: a refusal would invite a second go."""
    cleans_up: bool = False
    """It belongs in `finally` blocks, so it is sent even for a caller that is already cancelled."""
    urgent: bool = False
    """It is sent before other tasks get a turn: its caller is an actor that waits between calls."""
    has_text: bool = True
    """False spares a frequent request, which has only ids, the search for providers' keys."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Request[R]:
        """A checked request, for `client.call`."""
        fields: dict[str, Any] = kwargs
        if args:
            names = (each.name for each in self.parameters[: len(args)])
            fields = dict(**dict(zip(names, args, strict=True)), **kwargs)
        for wire_name, name in self.python_names.items():
            if name in fields:
                fields[wire_name] = fields.pop(name)
        return self.request(**fields)

    def function(self, core: "Core", /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run the body as part of the caller's own step or operation. Nothing is checked."""
        return self.__wrapped__(core, *args, **(self._option_defaults | kwargs))

    def handler(self, core: Any, request: Request[R]) -> T:
        arguments = vars(request).copy()
        for wire_name, name in self.python_names.items():
            arguments[name] = arguments.pop(wire_name)
        if arguments.get("once") == "":
            arguments["once"] = core.stamp()
        return self.__wrapped__(core, **arguments)

    @cached_property
    def waits(self) -> bool:
        return inspect.iscoroutinefunction(self.__wrapped__)

    @cached_property
    def reply(self) -> Any:
        return get_type_hints(self.__wrapped__)["return"]

    @cached_property
    def parameters(self) -> list[Parameter]:
        return list(_parameters_of(self.__wrapped__))

    @cached_property
    def python_names(self) -> dict[str, str]:
        """By name on the wire, for the arguments that have two names."""
        return {p.wire_name: p.name for p in self.parameters if p.wire_name != p.name}

    @cached_property
    def _option_defaults(self) -> dict[str, Any]:
        return {p.name: p.default for p in self.parameters if p.is_option and p.default is not ...}

    @cached_property
    def request(self) -> type[Request[R]]:
        function = self.__wrapped__
        fields: dict[str, Any] = {
            each.wire_name: (each.annotation, _field(each)) for each in self.parameters
        }
        model = create_model(
            function.__name__.title().replace("_", ""),
            __base__=Request,
            __doc__=_ARGS_SECTION.sub("\n", inspect.getdoc(function) or "").strip(),
            __module__=function.__module__,
            **fields,
        )
        model.op, model.operation = self.name, self
        return model


def _field(parameter: Parameter) -> Any:
    if parameter.description is None:
        return parameter.default
    return Field(parameter.default, description=parameter.description)


def _parameters_of(function: Callable[..., Any]) -> Iterator[Parameter]:
    described = _descriptions(function)
    _, *declared = inspect.signature(function, eval_str=True).parameters.values()
    for each in declared:
        if is_option := each.kind is each.VAR_KEYWORD:
            (options,) = get_args(each.annotation)
            hints = get_type_hints(options, include_extras=True)
            described = _descriptions(options) | described
        else:
            hints = {each.name: each.annotation}
        for name, hint in hints.items():
            if get_origin(hint) in (Required, NotRequired):
                (hint,) = get_args(hint)
            marks = {type(mark): mark for mark in getattr(hint, "__metadata__", ())}
            wire_name = marks.get(Wire, Wire(name)).name
            default = marks.get(Default, Default(...)).value
            default = default if each.default is each.empty else each.default
            yield Parameter(name, wire_name, hint, default, described.get(name), is_option)


def _descriptions(documented: object) -> dict[str, str]:
    """The entries under `Args:` in a docstring, and in those of a TypedDict's bases."""
    found: dict[str, str] = {}
    for base in getattr(documented, "__orig_bases__", ()):
        found |= _descriptions(base)
    if section := _ARGS_SECTION.search(inspect.cleandoc(documented.__doc__ or "")):
        found |= {name: " ".join(text.split()) for name, text in _ARGS_ENTRY.findall(section[1])}
    return found


class _Declarer(Protocol):
    @overload
    def __call__(
        self, function: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]], /
    ) -> Operation[P, R, Coroutine[Any, Any, R]]: ...
    @overload
    def __call__(self, function: Callable[Concatenate[Any, P], R], /) -> Operation[P, R, R]: ...


def operation(name: str, **traits: bool) -> _Declarer:
    """Declare a function of the core as the operation `name`. `traits` are `Operation`'s flags."""

    def declare(function: Any, /) -> Any:
        return Operation(name, function, **traits)

    return declare
