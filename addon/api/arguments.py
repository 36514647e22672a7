"""Checks the arguments of public functions against their annotations."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import TypeAliasType, get_args, get_origin

from bpy.types import ID, bpy_struct

from ..core.errors import SightlineError
from ..core.scene.rna.values import get_items

_NUMBER_TYPES: dict[object, type] = {bool: Integral, int: Integral, float: Real}


class _TypeMismatchError(Exception):
    pass


def validate_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Raise `SightlineError` for an argument of the wrong type. An iterable is passed on as a list."""
    signature = inspect.signature(function)

    @wraps(function)
    def call_validated(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            annotation = signature.parameters[name].annotation
            try:
                bound.arguments[name] = _convert_value(value, annotation)
            except _TypeMismatchError as mismatch:
                received = repr(mismatch.args[0])
                raise SightlineError(f"{name} must be {_describe_type(annotation)}, got {received}") from None
        return function(*bound.args, **bound.kwargs)

    return call_validated


def _convert_value(value: object, annotation: object) -> object:
    origin, parameters = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _convert_value(value, annotation.__value__)
    if isinstance(annotation, UnionType):
        for option in parameters:
            with suppress(_TypeMismatchError):
                return _convert_value(value, option)
    elif origin is Mapping and isinstance(value, Mapping):
        return {_convert_value(key, parameters[0]): item for key, item in value.items()}
    elif origin in (Iterable, Sequence) and not isinstance(value, str | bytes | bpy_struct):
        items = list(value) if isinstance(value, Iterable) else get_items(value)
        if items is not None:
            return [_convert_value(item, parameters[0]) for item in items]
    elif annotation in _NUMBER_TYPES and isinstance(annotation, type):
        # NumPy's scalars are numbers too, and `numpy.bool` has `item` but is not `Integral`.
        number = getattr(value, "item", lambda: value)() if getattr(value, "shape", None) == () else value
        if isinstance(number, _NUMBER_TYPES[annotation]):
            return annotation(number)
    elif isinstance(annotation, type) and isinstance(value, annotation) and _is_valid(value):
        return value
    raise _TypeMismatchError(value)


def _is_valid(value: object) -> bool:
    """A data-block can have been deleted, or be an evaluated copy that a write would not reach."""
    try:
        return not (isinstance(value, ID) and value.is_evaluated)
    except ReferenceError:
        return False


def _describe_type(annotation: object) -> str:
    origin, parameters = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _describe_type(annotation.__value__)
    if isinstance(annotation, UnionType):
        return " or ".join(map(_describe_type, parameters))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_describe_type, parameters))}]"
    return "None" if annotation is NoneType else getattr(annotation, "__name__", str(annotation))
