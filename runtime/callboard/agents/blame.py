"""Tells the user's exceptions from our bugs. Theirs go to whoever asked; ours restart an actor.

An exception is marked and not wrapped, so that every `except` on its way sees it as it was raised.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from callboard.kernel.errors import CallboardError

_MARK = "_callboard_from_user"


@contextmanager
def user_code() -> Iterator[None]:
    """Around a call of a model, a driver, a callback or a validator."""
    try:
        yield
    except (Exception, BaseExceptionGroup) as error:
        for each in leaves(error):
            vars(each)[_MARK] = True  # A frozen class would refuse `setattr`.
        raise


def is_our_bug(error: BaseException) -> bool:
    is_refusal = isinstance(error, CallboardError)
    return isinstance(error, Exception) and not is_refusal and _MARK not in vars(error)


def leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for each in error.exceptions for leaf in leaves(each)]
    return [error]
