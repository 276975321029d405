"""Tools made from users' typed functions."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_type_hints

import pydantic_core
from pydantic import BaseModel, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.values import Image
from callboard.agents.images import images_of
from callboard.agents.policy import Effect
from callboard.agents.tools.tool import Arguments, Reply, Tool, ToolContext
from callboard.kernel.errors import InvalidInputError

_DEEPEST_IMAGE = 4


def tool(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    repeatable: bool = False,
    effect: Literal["write", "command"] | None = None,
) -> Tool[Any]:
    """A tool with the function's name, docstring and typed parameters.

    Args:
        function: An `async def`, which runs on the host's loop, or a `def`, which runs in a thread.
            The model is told what it returns, or what it raises. It sees each `models.Image`
            that is returned, alone or in lists and dicts.
        name: By default the function's. It has up to 64 letters, digits, `_` and `-`.
        repeatable: Whether it is safe to run again when a crash has left its outcome unknown.
        effect: It is then approved like a write or a command. With none, it always runs.

    Raises:
        InvalidInputError: The name or the effect is not valid, or a parameter has no name or no
            type that JSON can carry.
    """
    name = name or getattr(function, "__name__", "")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InvalidInputError(
            f"{name!r} cannot name a tool. Pass callboard.tool(function, name=...)."
        )
    if effect not in (None, "write", "command"):
        raise InvalidInputError(f"An effect is 'write' or 'command', not {effect!r}.")
    arguments = _arguments(function, name)
    parameters = dict(
        zip(arguments.model_fields, inspect.signature(function).parameters.values(), strict=True)
    )

    def keywords(args: BaseModel) -> dict[str, Any]:
        return {
            each.name: getattr(args, field)
            for field, each in parameters.items()
            if field in args.model_fields_set or isinstance(each.default, FieldInfo)
        }

    async def run(ctx: ToolContext, args: BaseModel) -> Reply:
        try:
            value = await ctx.invoke(_noted(function, name, ctx), **keywords(args))
        except Exception as error:
            return Reply(f"{name} raised {type(error).__name__}: {error}", is_error=True)
        try:
            found: list[Image] = []
            value = _without_images(value, found)
            images = images_of(found)
        except InvalidInputError as error:
            return Reply(f"{name} ran, but its images cannot be shown. {error}", is_error=True)
        try:
            data = pydantic_core.to_jsonable_python(value, fallback=repr)
            text = value if isinstance(value, str) else pydantic_core.to_json(data).decode()
        except ValueError as error:
            return Reply(f"{name} ran, but what it returned is not JSON: {error}", is_error=True)
        return Reply(text, {"result": data}, images=images)

    def describe(ctx: ToolContext, args: BaseModel) -> Effect:
        return Effect(
            effect or "write", visible(f"Call {name}({args.model_dump_json(by_alias=True)})")
        )

    description = inspect.getdoc(function) or name
    return Tool(name, description, arguments, run, "", repeatable, describe if effect else None)


def _noted(function: Callable[..., Any], name: str, ctx: ToolContext) -> Callable[..., Any]:
    def in_thread(**keywords: Any) -> Any:
        ctx.in_threads.append(name)
        try:
            return function(**keywords)
        finally:
            ctx.in_threads.remove(name)

    return function if inspect.iscoroutinefunction(function) else in_thread


def _without_images(value: Any, found: list[Image], depth: int = 0) -> Any:
    """Each is moved to `found`, and leaves its number in its place."""
    if isinstance(value, Image):
        found.append(value)
        return f"[image {len(found)}]"
    if depth < _DEEPEST_IMAGE and isinstance(value, list | tuple):
        return [_without_images(each, found, depth + 1) for each in value]
    if depth < _DEEPEST_IMAGE and isinstance(value, dict):
        return {key: _without_images(each, found, depth + 1) for key, each in value.items()}
    return value


def _arguments(function: Callable[..., Any], name: str) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    try:
        hints = get_type_hints(function, include_extras=True)
        for each in inspect.signature(function).parameters.values():
            if (
                each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
                or each.name not in hints
            ):
                raise TypeError(f"its parameter {each.name!r} needs a name and a type")
            # By alias, as a parameter may have one of BaseModel's own names, such as `schema`.
            fields[f"field_{len(fields)}"] = (
                Annotated[hints[each.name], Field(alias=each.name)],
                ... if each.default is each.empty else each.default,
            )
        arguments = create_model(name, __base__=Arguments, **fields)
        arguments.model_json_schema()
    except (TypeError, NameError, PydanticUserError) as error:
        raise InvalidInputError(
            f"{name} cannot be a tool: {str(error).partition(chr(10))[0]}"
        ) from None
    return arguments
