"""A refused request names its parameters, but the user typed a command's arguments.

The two are matched by name. So a command gives each parameter the operation's name for it, and
spells the flag with `Parameter(name=...)` if that is to differ.
"""

from cyclopts import App, Argument

from callboard.kernel.errors import ArgumentsError, Problem


def as_typed(error: ArgumentsError, command: App) -> str:
    arguments = [each for each in command.assemble_argument_collection() if not each.children]
    by_name = {_stem(name): each for each in arguments for name in each.names}
    by_name |= {_stem(each.field_info.name): each for each in arguments}
    if arguments and arguments[0].field_info.is_positional:
        # What `task.save` calls `task` is the first thing typed, be that NAME or ID.
        by_name.setdefault(_stem(error.operation.partition(".")[0]), arguments[0])
    return "; ".join(_worded(problem, by_name) for problem in error.problems) + "."


def _worded(problem: Problem, by_name: dict[str, Argument]) -> str:
    match problem.path:
        case ("commands", int(index), *_):  # They may have come from a file, by the thousand.
            return f"Command {index + 1}: {problem.message}"
    for part in reversed(problem.path):
        if argument := by_name.get(_stem(str(part))):
            return f"{_spelling(argument)}: {problem.message}"
    return str(problem)


def _stem(name: str) -> str:
    """The same for `--older-than` and `older_than_s`, and for `--scope` and `scopes`."""
    return name.lstrip("-").lower().replace("-", "_").removesuffix("s").removesuffix("_")


def _spelling(argument: Argument) -> str:
    if argument.is_var_positional():
        return argument.name.removesuffix("S")
    return argument.name.lstrip("-").upper() if argument.field_info.is_positional else argument.name
