"""Failure rates by plain sampling through a model's own runtime, which shares no code with the methods."""

import numpy as np
from scipy.stats import binom

from noisecert import Model
from noisecert.noise import LAWS
from noisecert.schemas.base import Floats
from noisecert.schemas.results import Row

_BLOCK = 500


def failures(model: Model, x: Floats, distribution: str, epsilon: float, draws: int) -> int:
    generator = np.random.default_rng(7)
    own = model.predict(x[None])[0]
    count = 0
    for start in range(0, draws, _BLOCK):
        unit = unit_noise(generator, distribution, (min(_BLOCK, draws - start), *x.shape))
        count += int((model.predict(x + epsilon * unit) != own).sum())
    return count


def is_contradicted(model: Model, x: Floats, row: Row, draws: int) -> bool:
    """Whether so many draws fail that a true certificate would see them once in 10,000 runs."""
    failed = failures(model, x, row.distribution, row.epsilon or 0.0, draws)
    return bool(binom.sf(failed - 1, draws, row.q) < 1e-4)


def true_radius(model: Model, x: Floats, distribution: str, q: float, draws: int, start: float) -> float:
    """Where the failure rate of fixed draws passes `q`, to 1%. It lies within 30 times `start`, either way."""
    generator = np.random.default_rng(7)
    own = model.predict(x[None])[0]
    (low, high) = (start / 30, start * 30)
    unit = unit_noise(generator, distribution, (draws, *x.shape))
    while high > 1.01 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if (model.predict(x + middle * unit) != own).mean() <= q else (low, middle)
    return low


def unit_noise(generator: np.random.Generator, distribution: str, shape: tuple[int, ...]) -> Floats:
    """Draws a law's noise at epsilon 1 with SciPy's code, and none of the product's."""
    return np.asarray(LAWS[distribution].definition().rvs(shape, random_state=generator))
