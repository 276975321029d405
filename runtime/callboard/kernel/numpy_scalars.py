"""A NumPy scalar as a plain value and the code of its type. Only loading one imports NumPy."""

import importlib
import sys
from typing import Any

from callboard.kernel.errors import CallboardError


def take_apart(value: Any) -> tuple[Any, str] | None:
    """None for anything else, a subclass or a record among them."""
    numpy = sys.modules.get("numpy")
    if not (numpy and isinstance(value, numpy.generic) and type(value).__module__ == "numpy"):
        return None
    dtype = value.dtype
    if dtype.kind == "M":
        return str(value), dtype.str
    if dtype.kind == "m":
        return int(value.view("i8")), dtype.str
    if dtype.type is numpy.longdouble:  # No Python type holds it.
        return numpy.format_float_scientific(value), dtype.char
    if dtype.type is numpy.clongdouble or dtype.kind == "V":
        return None
    return value.item(), dtype.char


def put_together(item: Any, code: str) -> Any:
    try:
        numpy = importlib.import_module("numpy")
    except ImportError:
        raise CallboardError(
            "A stored value is a NumPy scalar. Install numpy to read it."
        ) from None
    return numpy.array(item, code)[()]
