"""Admits the options that have a value for each feature, column or class, however many those are."""

import math
from typing import Any

from noisecert.schemas.model import Normalize
from noisecert_service.long_json import bulk
from noisecert_service.long_json.pieces import Long, whole

_LONGEST_SIDE = 2**16
_PER_FEATURE = ("divide_by", "subtract", "normalize.mean", "normalize.std", "noise.scale", "noise.clip")


def is_heavy(value: Any) -> bool:
    return isinstance(value, Long) and value.is_list and value.weight > bulk.LIGHT


def within(name: str, value: Any, features: int) -> Any:
    """Packs each array that has at most one number for each feature. Anything else is given back."""
    if name in ("noise", "normalize") and isinstance(value, dict):
        return {key: within(f"{name}.{key}", each, features) for key, each in value.items()}
    if name not in _PER_FEATURE:
        return value
    if name == "noise.clip" and is_heavy(value) and len(value) == 2:
        sides = [_packed(name, each, features) for piece in value.pieces() for each in piece]
        return (
            value
            if any(isinstance(each, Long) and each.weight > bulk.LIGHT for each in sides)
            else [*map(whole, sides)]
        )
    return _packed(name, value, features)


def _packed(name: str, value: Any, features: int) -> Any:
    if is_heavy(value) and 0 < math.prod(bulk.shape_of(value)) <= features:
        return bulk.array_of(name, value)
    return value


def normalisation(fields: dict[str, Any], input_shape: Any) -> dict[str, Any]:
    """Only a worker knows a new model's shape, so any array is packed but a very long list of lists."""
    packed = dict(fields)
    stated = input_shape if isinstance(input_shape, list) else [input_shape]
    for name in Normalize.model_fields:
        if is_heavy(value := fields.get(name)):
            shape = bulk.shape_of(value)
            if 0 not in shape and all(side <= _LONGEST_SIDE or side in stated for side in shape[:-1]):
                packed[name] = bulk.array_of(f"normalize.{name}", value)
    return packed


def names(value: Any) -> Any:
    """Gives a list of different names or numbers, whose text cannot be short. Anything else is given back."""
    if not is_heavy(value):
        return value
    seen: set[int | str] = set()
    for piece in value.pieces():
        expected = len(seen) + len(piece)
        seen.update(each for each in piece if isinstance(each, int | str))
        if len(seen) < expected:
            return value
    seen.clear()
    return whole(value)
