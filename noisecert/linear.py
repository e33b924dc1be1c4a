"""`linear_bounds`: the linear functions that enclose a model's scores under noise."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from noisecert import progress
from noisecert.batching import batches
from noisecert.bounds.enclosure import upper_functions
from noisecert.certification import model_and_inputs
from noisecert.methods import METHODS
from noisecert.model import Model, ModelSource
from noisecert.network.device import choose_device, full_precision
from noisecert.network.memory import memory_budget, within_memory
from noisecert.pictures import picture_of_rows
from noisecert.proving.batch import Batch
from noisecert.proving.union_prover import UnionProver
from noisecert.readers.files import FilePath
from noisecert.schemas.base import Floats
from noisecert.schemas.box_question import with_boxes
from noisecert.schemas.linear import ARRAYS, BoundsOptions, BoundsRow, Sparsity, plan_bounds
from noisecert.schemas.plan import Plan

if TYPE_CHECKING:
    from PIL.Image import Image

_BYTES_PER_ENTRY = 48


@dataclass(frozen=True)
class LinearBounds:
    """`A_L·x + b_L ≤ scores(x) ≤ A_U·x + b_U` for each input's noisy `x`. Made by `linear_bounds`."""

    A_L: Floats = field(repr=False)
    """Each array of slopes has the shape `[inputs, classes, *input_shape]`."""
    A_U: Floats = field(repr=False)
    b_L: Floats = field(repr=False)
    """Each offset has the shape `[inputs, classes]`."""
    b_U: Floats = field(repr=False)
    inputs: Floats = field(repr=False)
    """A table's words are numbered here, and its blanks are 0. Their slopes are 0: they act through the offsets."""
    results: list[BoundsRow] = field(repr=False)

    @property
    def sparsity(self) -> Sparsity:
        return _sparsity(self.A_L, self.A_U)

    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ARRAYS}

    def save(self, path: FilePath) -> None:
        """Writes the four arrays to an `.npz` file."""
        with Path(path).open("wb") as file:
            np.savez_compressed(file, **self.arrays())

    def picture(self, input: int = 0) -> "Image":
        """Draws each class's row of `A_L`, over this input."""
        return picture_of_rows(self.inputs[input], self.A_L[input], self.results[input].prediction)


def linear_bounds(
    model: Model | ModelSource, inputs: Any, *, device: str | torch.device = "auto", **options: Any
) -> LinearBounds:
    """`model` and `inputs` are as for `certify`. The other keywords are `BoundsOptions`' fields."""
    parsed = BoundsOptions.parse(options)
    chosen = choose_device(device)
    loaded, data = model_and_inputs(model, inputs)
    parsed = parsed.model_copy(update={"noise": with_boxes(parsed.noise, data.specification)})
    return bound_chunk(loaded, plan_bounds(loaded.description, parsed, data.x, data.columns), 0, data.x, chosen)


def bound_chunk(model: Model, plan: Plan, start: int, x: Floats, device: torch.device) -> LinearBounds:
    """Gives the bounds for `x`, which are the plan's inputs from number `start` on."""
    slopes = np.empty((2, len(x), model.classes, x.shape[1]))
    offsets = np.empty(slopes.shape[:3])
    predictions = np.empty(len(x), int)

    def compute() -> None:
        for at, batch, _ in batches(model, plan, start, x, device):
            assert isinstance(batch, Batch)
            predictions[at : at + len(batch)] = batch.centre.prediction.tolist()
            for index, (own_slopes, own_offsets) in enumerate(_enclose(batch, model._classifier.sign), at):
                slopes[:, index] = own_slopes
                offsets[:, index] = own_offsets
                progress.report((index + 1) / len(x))

    with full_precision(device):
        within_memory(compute, device)
    rows = [
        BoundsRow(input=start + index, prediction=prediction, sparsity=_sparsity(*slopes[:, index]))
        for index, prediction in enumerate(predictions.tolist())
    ]
    lower, upper = slopes.reshape(*offsets.shape, *model.input_shape)
    return LinearBounds(lower, upper, offsets[0], offsets[1], np.nan_to_num(x).reshape(-1, *model.input_shape), rows)


def _enclose(batch: Batch, sign: float) -> Iterator[tuple[Floats, Floats]]:
    """Gives each input's `[A_L, A_U]` and `[b_L, b_U]`. `sign` undoes the negation of an `argmin` model's scores."""
    network = batch.prepared.exact
    (cell,) = batch.plan.cells
    union = METHODS[cell.method].union_bound
    assert union is not None
    prover = UnionProver(batch, union)
    own = sign * torch.eye(network.classes, dtype=torch.float64, device=batch.prepared.device)
    most = max(1, memory_budget(batch.prepared.device) // (_BYTES_PER_ENTRY * network.widest))
    for index in range(len(batch)):
        question = (np.array([index]), *prover.given_factor(np.array([cell.epsilon]), np.array([cell.q or 0.0])))
        lines = prover.margins(*question, keep_lines=True).lines
        parts = [upper_functions(network, lines, rows[None]) for rows in torch.cat([-own, own]).split(most)]
        slopes, offsets = (torch.cat(each, 1)[0].unflatten(0, (2, -1)) for each in zip(*parts, strict=True))
        yield _as_pair(slopes, offsets + batch.centre.errors[network.output][index])


def _as_pair(slopes: Tensor, offsets: Tensor) -> tuple[Floats, Floats]:
    """Turns upper bounds on the negated scores and on the scores into a pair. One that overflowed is infinite."""
    is_lost = ~(slopes.isfinite().all(2) & offsets.isfinite())
    sides = offsets.new_tensor([[-1.0], [1.0]])
    slopes = sides[..., None] * slopes.masked_fill(is_lost[..., None], 0) + 0.0  # which turns -0 into 0
    return slopes.cpu().numpy(), (sides * offsets.masked_fill(is_lost, torch.inf)).cpu().numpy()


def _sparsity(lower: Floats, upper: Floats) -> Sparsity:
    return Sparsity(lower=float(np.mean(lower == 0)), upper=float(np.mean(upper == 0)))
