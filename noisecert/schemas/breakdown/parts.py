"""The features or channels that a breakdown asks about."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.noise.directions import count_directions
from noisecert.noise.mixing import Mixing
from noisecert.schemas.base import WHEN_SET, Floats, Mask, Record
from noisecert.schemas.breakdown.channels import channel_axis
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.inputs import as_stream
from noisecert.schemas.limits import MAX_PARTS, MAX_ROWS_OF_AN_INPUT
from noisecert.schemas.request import CertifyOptions
from noisecert.schemas.streams import Stream
from noisecert.schemas.wording import counted, feature_name, listed

_MOST_NAMED = 10


class Parts(Record):
    """The parts that have any noise, in the model's order."""

    names: list[str]
    """No two are the same."""
    places: list[int]
    """Where each part lies along `axis`."""
    shape: list[int]
    """The input's shape, which is flat if the parts are features."""
    axis: int
    notes: list[str]
    draws_behind_best: dict[int, float] = {}  # noqa: RUF012
    """For each cell in which `best` samples a part before it tries a proof, how many draws that takes."""
    directions: Annotated[int | None, WHEN_SET] = None
    """The plan's `directions`, for the part that has the fewest."""

    def __len__(self) -> int:
        return len(self.names)

    def mask(self, number: int) -> Mask:
        """Says which features of a flat input belong to this part."""
        mask = np.zeros(self.shape, bool)
        np.moveaxis(mask, self.axis, 0)[self.places[number]] = True
        return mask.reshape(-1)

    def fewest_directions(self, has_size: Mask, mixing: Mixing | None) -> int | None:
        """Counts the independent numbers in the noise of the part that has the fewest, if any part has few."""
        if len(self.shape) == 1:
            return 1
        counts = (count_directions(has_size & self.mask(number), mixing) for number in range(len(self)))
        return min(filter(None, counts), default=None)


def noisy_features(noise: FittedNoise, inputs: Floats | Stream) -> Mask:
    """Says for each feature of a flat input whether the noise ever changes it, in any of the inputs."""
    if noise.kinds:
        return np.asarray(noise.touched(inputs[:]).any(0))
    sizes = noise.of_inputs(np.arange(len(inputs))).sizes(np.abs(as_stream(inputs).extremes()).max(0))
    return noise.can_change(np.atleast_2d(sizes).max(0))


def find_parts(
    options: CertifyOptions, input_shape: Sequence[int], columns: Sequence[str], is_noisy: Mask, cells: int
) -> Parts:
    """`is_noisy` has an entry for each feature of a flat input. Each part is asked so many `cells`."""
    shape = [math.prod(input_shape)]
    axis = 0
    notes = []
    if options.breakdown == "channels":
        shape = list(input_shape)
        axis = channel_axis(shape, options.channel_axis)
        columns = ()
        notes.append(f"The {shape[axis]:,} channels are those along axis {axis} of the model's input shape {shape}.")
    has_noise = np.moveaxis(is_noisy.reshape(shape), axis, 0).reshape(shape[axis], -1).any(1)
    places = np.flatnonzero(has_noise).tolist()
    _check_count(len(places), cells, options)
    if len(quiet := np.flatnonzero(~has_noise)):
        names = [feature_name(place, columns) for place in quiet[:_MOST_NAMED].tolist()]
        names += [f"{len(quiet) - len(names):,} more"] * (len(quiet) > len(names))
        which = counted(len(quiet), f"{noun_of(options)} that has", f"{options.breakdown} that have")
        notes.append(f"The breakdown leaves out {which} no noise: {listed(names)}.")
    return Parts(names=_distinct_names(places, columns), places=places, shape=shape, axis=axis, notes=notes)


def noun_of(options: CertifyOptions) -> str:
    """Gives the word for one of the request's parts."""
    assert options.breakdown
    return options.breakdown.removesuffix("s")


def _check_count(count: int, cells: int, options: CertifyOptions) -> None:
    if not count:
        raise InvalidRequestError(f"breakdown: no {noun_of(options)} has any noise, so there is nothing to rank")
    if count > MAX_PARTS:
        by_channel = "ask for channels, or " * (options.breakdown == "features")
        raise TooLargeError(
            f"breakdown: {count:,} noisy {options.breakdown} are past the limit of {MAX_PARTS:,}; "
            f"{by_channel}give a scale of 0 to those that do not matter"
        )
    if (rows := cells * (1 + count)) > MAX_ROWS_OF_AN_INPUT:
        raise TooLargeError(
            f"breakdown: {rows:,} rows for each input are past the limit of {MAX_ROWS_OF_AN_INPUT:,}; "
            "ask for fewer methods, or fewer values of q and epsilon"
        )


def _distinct_names(places: Sequence[int], columns: Sequence[str]) -> list[str]:
    """Adds their positions to names that several columns share."""
    names = [feature_name(place, columns) for place in places]
    while shared := {name for name, count in Counter(names).items() if count > 1}:
        names = [f"{name} ({place})" if name in shared else name for name, place in zip(names, places, strict=True)]
    return names
