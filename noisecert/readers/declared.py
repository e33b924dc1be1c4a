"""The inputs that a model file declares: which one takes the noise, and the values of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape, checked_size
from noisecert.schemas.base import suggest
from noisecert.schemas.input_types import InputType
from noisecert.schemas.open_shape import OpenShape

Axis = int | str | None
"""A length, the name of a free one, or a free one without a name."""
_MOST_LISTED = 10
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


class OpenShapeError(ModelRefusedError):
    """The model cannot be read until the size of its input is known."""

    def __init__(self, axes: Sequence[int | None]) -> None:
        self.shape = OpenShape(list(axes))
        super().__init__(f"the file leaves its input's shape open ({self.shape}); set the option input_shape")


@dataclass(frozen=True)
class Declared:
    name: str
    type: str
    """As NumPy or PyTorch calls it, or `string`."""
    axes: Sequence[Axis] | None
    """None where not even their number is known."""

    def __str__(self) -> str:
        if self.axes is None:
            return f"{self.name[:80]!r} ({self.type})"
        lengths = ", ".join(str(axis) if isinstance(axis, int) else "?" for axis in self.axes[:20])
        return f"{self.name[:80]!r} ({self.type} [{lengths}])"


class Fitted(NamedTuple):
    """A fixed input's value, in the shape that the model takes."""

    value: np.ndarray
    batch_axis: int | None
    """The axis, of length 1 here, that grows with a free batch."""


def noisy_input(inputs: Sequence[Declared], fixed: Mapping[str, Any] | None) -> Declared:
    """Gives the one input that `fixed` has no value for."""
    names = [each.name for each in inputs]
    for name in fixed or ():
        if name not in names:
            raise ModelRefusedError(f"fixed: it has no input {name[:80]!r}; {suggest(name, names[:_MOST_LISTED])}")
    free = [each for each in inputs if each.name not in (fixed or ())]
    if len(free) == 1:
        return free[0]
    if not inputs:
        raise ModelRefusedError("it has no inputs; export it with one")
    if not free:
        raise ModelRefusedError("fixed: this leaves no input to take the noise; leave that one out")
    more = f" and {len(free) - _MOST_LISTED:,} more" * (len(free) > _MOST_LISTED)
    raise ModelRefusedError(
        f"it has {len(free):,} inputs{' besides the fixed ones' * bool(fixed)}, and only one can take the noise: "
        f"{', '.join(map(str, free[:_MOST_LISTED]))}{more}. Give the values of the others in the option fixed, "
        f'as in {{"fixed": {{"{free[1].name[:80]}": 1}}}}. If they are weights, export it with its weights'
    )


def narrow_type(noisy: Declared) -> InputType | None:
    """Gives the type that noisy inputs are rounded to, or None for float32 and float64."""
    if noisy.type in ("float32", "float64"):
        return None
    if noisy.type not in ("float16", "bfloat16", *_INTEGERS):
        raise ModelRefusedError(f"its input is {noisy}, so noise cannot be added to it")
    return InputType(name=noisy.type)


def looked_up(noisy: str, step: str) -> ModelRefusedError:
    return ModelRefusedError(
        f"its input {noisy[:80]!r} holds ids, such as tokens, that {step} looks up. Near ids are not near in meaning, "
        "so noise on them means nothing; export the part after the lookup, and certify that on the embeddings"
    )


def fit_value(declared: Declared, given: Any, noisy: Declared, shape: Shape, is_batch_free: bool) -> Fitted:
    """`shape` is that of the whole noisy input. The value may lack the batch axis, and broadcasts as in NumPy."""
    value = _in_type(declared, np.asarray(given))
    if declared.axes is None:
        return Fitted(value, None)
    axes = list(declared.axes)
    known = {axis: length for axis, length in zip(noisy.axes or (), shape, strict=False) if isinstance(axis, str)}
    lengths = [known.get(axis) if isinstance(axis, str) else axis for axis in axes]
    batch_axis = _batch_axis(axes, lengths, noisy, value) if is_batch_free else None
    misfit = ModelRefusedError(
        f"fixed: a value of shape {list(value.shape)} does not fit the input {declared}; give it for one input, "
        f"whose own shape is {list(shape[1:] if is_batch_free else shape)}"
    )
    if batch_axis is not None:
        lengths[batch_axis] = 1
        if value.ndim == len(axes) - 1:
            value = np.expand_dims(value, batch_axis)
    if value.ndim == len(axes) + 1 and len(value) == 1:
        value = value[0]
    if (lacking := len(axes) - value.ndim) < 0:
        raise misfit
    settled = []
    for place, length in enumerate(lengths):
        if length is None:
            length = value.shape[place - lacking] if place >= lacking else _beside(place, declared, noisy, shape)
        settled.append(length)
    checked_size(settled)
    try:
        return Fitted(np.broadcast_to(value, settled).copy(), batch_axis)
    except ValueError:
        raise misfit from None


def _batch_axis(axes: list[Axis], lengths: list[int | None], noisy: Declared, value: np.ndarray) -> int | None:
    """Exporters often name each input's batch axis differently. It is then the first axis that nothing settles."""
    if noisy.axes and noisy.axes[0] is not None and noisy.axes[0] in axes:
        return axes.index(noisy.axes[0])
    if None not in lengths:
        return None
    place = lengths.index(None)
    return place if value.ndim != len(axes) or value.shape[place] == 1 else None


def _beside(place: int, declared: Declared, noisy: Declared, shape: Shape) -> int:
    """A free axis that the value lacks is as long as the noisy input's free axis in the same place."""
    if noisy.axes and place < len(noisy.axes) and not isinstance(noisy.axes[place], int):
        return shape[place]
    raise ModelRefusedError(f"fixed: nothing says how long axis {place} of {declared} is; give its value in full")


def _in_type(declared: Declared, value: np.ndarray) -> np.ndarray:
    """Checks that the type holds the value. Floats are rounded later, by the runtime's own cast."""
    kind = declared.type
    if (kind == "string") != (value.dtype.kind == "U"):
        fits = False
    elif kind == "bool":
        fits = bool(np.isin(value, (0, 1)).all())
    elif kind in _INTEGERS:
        limits = np.iinfo(kind)
        fits = not (value % 1).any() and limits.min <= int(value.min()) and int(value.max()) <= limits.max
    elif kind == "float16":
        fits = bool(np.abs(value.astype(float)).max() <= np.finfo(np.float16).max)
    else:
        fits = kind in ("string", "bfloat16", "float32", "float64")
    if not fits:
        raise ModelRefusedError(f"fixed: the input {declared} cannot hold the value that is given for it")
    return value
