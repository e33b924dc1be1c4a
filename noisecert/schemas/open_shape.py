"""An input whose size the model's file leaves open, and the size that some inputs give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from noisecert.errors import InvalidRequestError
from noisecert.schemas.dataset import ChannelOrder
from noisecert.schemas.inputs import without_ones

_Axes = Sequence[int | None]


@dataclass(frozen=True)
class OpenShape:
    axes: list[int | None]
    """As the file declares them, with any batch axis. It is empty if the file declares no shape at all."""

    def __str__(self) -> str:
        return f"[{', '.join(str(length or '?') for length in self.axes) or '…'}]"

    @property
    def note(self) -> str:
        return f"The file leaves its input's size open ({self}), so it is taken from the inputs."

    def needs_size(self, way_out: str) -> InvalidRequestError:
        return InvalidRequestError(
            f"the model's file leaves its input's size open ({self}); {way_out}, or set the option input_shape"
        )

    def settle(self, whole: Sequence[int], channels: ChannelOrder | None) -> list[int]:
        """Gives `input_shape` for inputs that together have the shape `whole`. `channels` is set for images."""
        if 0 in whole:
            raise InvalidRequestError("inputs: there are none; send at least one")
        for axes in self._readings(len(whole) - 1 or 1):
            found = _for_images(axes, whole[1:], channels) if channels else _for_arrays(axes, whole)
            if found:
                return found
        raise InvalidRequestError(
            f"inputs: the model's file declares the shape {self}, which inputs of shape {list(whole[1:])} do not fit "
            f"(the whole array is {list(whole)}); send them with those axes, or set the model option input_shape"
        )

    def _readings(self, rank: int) -> Iterator[_Axes]:
        """Gives the axes that one input may have. A first axis that is free or 1 is taken for the batch."""
        if not self.axes:
            yield [None] * rank
        elif len(self.axes) == 1 or self.axes[0] not in (None, 1):
            yield self.axes
        if len(self.axes) > 1:
            yield self.axes[1:]


def fits(axes: _Axes, shape: Sequence[int]) -> bool:
    return len(axes) == len(shape) and all(axis in (None, length) for axis, length in zip(axes, shape, strict=True))


def _for_arrays(axes: _Axes, whole: Sequence[int]) -> list[int] | None:
    """The array holds many inputs, or is one. Only if neither fits may axes of length 1 differ."""
    shapes = whole[1:], whole
    if exact := next((shape for shape in shapes if fits(axes, shape)), None):
        return list(exact)
    for shape in map(without_ones, shapes):
        if fits([axis for axis in axes if axis != 1], shape):
            lengths = iter(shape)
            return [1 if axis == 1 else next(lengths) for axis in axes]
    return None


def _for_images(axes: _Axes, shape: Sequence[int], order: ChannelOrder) -> list[int] | None:
    """Grey may stand for colour, and colour for grey. Whether it can is checked when the images meet the model."""
    own, height, width = (shape[-1], *shape[:-1]) if order == "last" else shape
    if len(axes) == 2:
        return [height, width] if fits(axes, [height, width]) else None
    for channels in (own, 3 if own == 1 else 1):
        layouts = {"first": [channels, height, width], "last": [height, width, channels]}
        fitting = [each for name, each in layouts.items() if order in (name, "either") and fits(axes, each)]
        if len(fitting) > 1:
            raise InvalidRequestError(
                "inputs: the model's file does not tell where the colour channels go; "
                'set the input option channels to "first" or "last"'
            )
        if fitting:
            return fitting[0]
    return None
