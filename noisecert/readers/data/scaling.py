"""Finds a `divide_by` or a `subtract` that cannot be what its author meant."""

import numpy as np

from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.streams import Stream

_SCALED = 3.0
"""Pixels that were scaled or normalised stay within about this far of 0."""
_PIXEL_DIVISORS = (127.5, 128, 255, 256, 65535)


def scaling_warning(before: Stream, after: Stream, options: DatasetOptions, are_images: bool) -> str | None:
    """Images have their default division in `before` already."""
    lowest, highest = before.span()
    low, high = after.span()
    divisors = np.abs(options.divide_by or 1)
    are_pixels = are_images or (lowest >= 0 and highest == 255)
    result = f"The values run from {low:.4g} to {high:.4g}"
    if are_pixels and divisors.max() < 1:
        return (
            f"{result}, because the pixels were divided by divide_by alone, and not by 255 first. To normalise as in "
            "training, scale them to between 0 and 1, and give the mean and std in the model option normalize."
        )
    if are_pixels and high < -_SCALED and highest / divisors.min() <= _SCALED:
        return f"{result}, because subtract is applied after the division. Give it in the units that result from that."
    is_small = -_SCALED <= lowest < highest <= _SCALED
    if is_small and not are_images and np.isin(divisors, _PIXEL_DIVISORS).all():
        return (
            f"{result}, because they were divided as pixels are, though they ran only from {lowest:.4g} to "
            f"{highest:.4g}. If they were scaled already, leave out the input option divide_by."
        )
    return None
