"""Plain commands: each sends one operation, whose signature and docstring give its arguments."""

import inspect
import operator
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import reduce
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from attrs import evolve, frozen
from cyclopts import App, Parameter

from callboard.cli.options import AMOUNT
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.subcommands import SHARED, Lines, Shared
from callboard.client.runtime import Runtime
from callboard.kernel import operations
from callboard.kernel.errors import ArgumentsError, InvalidInputError
from callboard.kernel.operations import ABSOLUTE, Operation

R = TypeVar("R")
Supply = Callable[[Shared, Runtime, dict[str, Any]], Awaitable[dict[str, Any]]]
"""Given what was typed, it returns the arguments to add or to replace."""

_NEVER_TYPED = ("session", "run", "once")


def not_empty(_: object, given: str | list[str] | tuple[str, ...] | None) -> None:
    """An unset shell variable must not come to mean this whole directory."""
    if given is not None and "" in ([given] if isinstance(given, str) else given):
        raise ValueError("A path cannot be empty.")


@frozen
class Commands:
    """Adds commands to `app`. `spelled` is as for `add`, and holds for all of them."""

    app: App
    spelled: Mapping[str, str] = {}

    def add(
        self,
        name: str,
        operation: Operation[..., R, Any],
        lines: Lines[R],
        *,
        help: str | None = None,
        spelled: Mapping[str, str] = {},
        fixed: Mapping[str, object] = {},
        without: tuple[str, ...] = (),
        required: tuple[str, ...] = (),
        supply: Supply | None = None,
        persons_only: str | None = None,
        creating: bool = False,
    ) -> Callable[..., None]:
        """An argument before the operation's `*` is positional, and any other is a flag.

        Its `session` is that of `--session`. One that `reads` looks at the store without owning it.

        Args:
            lines: Turns the reply into what is printed without `--json`.
            help: By default the first paragraph of the operation's docstring.
            spelled: Arguments as they are typed, where that differs: "NAME", "FACTS...",
                "--last -n", or "GOAL --goal" for one that may be given either way.
            fixed: Arguments that always have these values.
            without: Arguments that are left at their defaults.
            required: Arguments that must be typed, though the operation has a default.
            supply: For arguments that only the open store can tell.
            persons_only: What the command does, if a job may not do it.
            creating: Whether it makes the store if there is none.
        """
        hidden = {*_NEVER_TYPED, *fixed, *without}
        shown = [each for each in operation.parameters if each.name not in hidden]
        shown = [evolve(each, default=...) if each.name in required else each for each in shown]
        spellings = _spellings(operation) | {**self.spelled, **spelled}
        declared = {each.name: _declared(each, spellings[each.name]) for each in shown}
        shared = inspect.Parameter(
            "shared", inspect.Parameter.KEYWORD_ONLY, default=SHARED, annotation=Shared
        )
        signature = inspect.Signature(sorted([*declared.values(), shared], key=lambda it: it.kind))

        def command(*args: Any, shared: Shared = SHARED, **kwargs: Any) -> None:
            if persons_only:
                refuse_inside_a_job(persons_only)
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            typed = {name: bound.arguments[each.name] for name, each in declared.items()}
            for each in shown:
                if each.default is ... and typed[each.name] == ():
                    raise InvalidInputError(f"Give the {each.name}, after the other arguments.")
            given = {name: value for name, value in typed.items() if value is not None} | {**fixed}
            if "session" in spellings:
                given["session"] = shared.session

            async def act(runtime: Runtime) -> R:
                supplied = await supply(shared, runtime, given) if supply else {}
                return await runtime._client.call(operation(**given | supplied))

            try:
                if operation.reads:
                    shared.look(act, lines)
                else:
                    shared.change(act, lines, creating=creating)
            except ArgumentsError as error:
                if error.operation != operation.name:
                    raise
                raise InvalidInputError("; ".join(_as_typed(error, spellings)) + ".") from None

        summary = (inspect.getdoc(operation.__wrapped__) or "").partition("\n\n")[0]
        command.__doc__ = help or " ".join(summary.split())
        command.__signature__ = signature  # type: ignore[attr-defined]
        command.__annotations__ = {it.name: it.annotation for it in signature.parameters.values()}
        self.app.command(command, name=name)
        return command


def _spellings(operation: Operation[..., Any, Any]) -> dict[str, str]:
    declared = inspect.signature(operation.__wrapped__).parameters.values()
    places = {each.name for each in declared if each.kind is each.POSITIONAL_OR_KEYWORD}
    names = (each.name for each in operation.parameters)
    return {it: it.upper() if it in places else f"--{it.replace('_', '-')}" for it in names}


def _declared(argument: operations.Parameter, spelling: str) -> inspect.Parameter:
    """The argument as cyclopts needs it. Its limits are left to the request."""
    notes: list[object] = []
    hint, kinds = _bare(argument.annotation, notes), inspect.Parameter
    described = (getattr(each, "description", None) for each in notes)
    help = argument.description or next(filter(None, described), "")
    default = kinds.empty if argument.default is ... else argument.default
    lists = [each for each in (hint, *get_args(hint)) if get_origin(each) is list]
    first, *others = spelling.split()
    name, flags = first.removesuffix("...").lower(), None
    kind: Any = kinds.POSITIONAL_OR_KEYWORD if others else kinds.POSITIONAL_ONLY
    if first.endswith("..."):
        kind, hint, default = kinds.VAR_POSITIONAL, get_args(lists[0])[0], kinds.empty
    elif first.startswith("-"):
        kind, name, flags = kinds.KEYWORD_ONLY, argument.name, (first, *others)
        if lists:
            help = f"{help.removesuffix('.')}; repeat it."
            hint, default = hint | None, default if default is kinds.empty else None
    note = Parameter(name=flags, help=help, validator=[not_empty] * (ABSOLUTE in notes))
    if hint in (int, int | None):
        note = Parameter.combine(AMOUNT, note)
    return inspect.Parameter(name, kind, default=default, annotation=Annotated[hint, note])


def _bare(hint: Any, notes: list[object]) -> Any:
    """A type without its `Annotated` notes, which are added to `notes`."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Annotated:
        notes += inner[1:]
        return _bare(inner[0], notes)
    if origin in (Union, UnionType):
        return reduce(operator.or_, (_bare(each, notes) for each in inner))
    return origin[_bare(inner[0], notes)] if origin is list else hint


def _as_typed(error: ArgumentsError, spellings: Mapping[str, str]) -> Iterator[str]:
    for path, message in error.problems:
        spelling = spellings.get(str(path[0]), "") if path else ""
        yield f"{spelling.split()[0].removesuffix('...')}: {message}" if spelling else message
