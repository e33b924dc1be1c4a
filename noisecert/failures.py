"""Finds a noisy input that breaks the property, where sampling has shown that they are not rare."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from noisecert.errors import NoisecertError
from noisecert.model import Model
from noisecert.properties import Clean, Property
from noisecert.schemas.base import Floats
from noisecert.schemas.column_kinds import Kinds
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.request import Noise
from noisecert.schemas.results import Row
from noisecert.schemas.rows import of_whole_noise
from noisecert.schemas.samples import Failure
from noisecert.schemas.streams import Stream

_MOST_DRAWS = 10_000
_BLOCK = 32
_MOST_FEATURES = 2**20
_CHEAP_MULTIPLY_ADDS = 2e11  # past this, the search takes at most a fifth of the row's draws


def find_failure(
    model: Model,
    noise: Noise,
    asked: Property,
    rows: Sequence[Row],
    x: Floats | Stream,
    start: int = 0,
    columns: Sequence[str] = (),
    kinds: Kinds | None = None,
) -> Failure | None:
    """Looks for a failing draw at the row that failed most often, with no more draws than that row took.

    An input that fails without noise comes last, since its draws show little.
    `x` are the rows' inputs, from number `start` on. `columns` name their features, if the noise does, and
    `kinds` are the plan's.
    """
    row = max(of_whole_noise(rows), key=lambda row: (bool(_rate(row)) and not row.already_fails, _rate(row)))
    samples = row.samples or 0
    draws = min(_MOST_DRAWS, samples, max(samples // 5, int(_CHEAP_MULTIPLY_ADDS // model.description.cost.forward)))
    if _rate(row) * draws < 3 or not row.epsilon or x.shape[1] > _MOST_FEATURES or not noise.can_be_drawn:
        return None
    generator = np.random.default_rng(0)
    fitted = FittedNoise(noise, model.input_shape, columns, kinds).of_inputs(row.input)
    with suppress(NoisecertError):  # as when the noise overflows; the rows stand without a sample
        label = None if row.label is None else np.array([row.label])
        clean = Clean(model._classifier.scores(x[row.input - start][None]), model.description.outputs, label)
        for _ in range(0, draws, _BLOCK):
            noisy = fitted.noisy(x[row.input - start], row.epsilon, generator, _BLOCK)
            scores = model._classifier.scores(noisy)
            for at in np.flatnonzero(asked.fails(clean, scores) & np.isfinite(scores).all(1)):
                return Failure(
                    input=row.input,
                    epsilon=row.epsilon,
                    prediction=row.prediction,
                    changed_to=int(scores[at].argmax()),
                    noisy=np.nan_to_num(noisy[at]).tolist(),
                    what_broke=asked.what_broke(clean, scores[[at]]),
                )
    return None


def _rate(row: Row) -> float:
    return row.failures / row.samples if row.guarantee == "statistical" and row.failures and row.samples else 0
