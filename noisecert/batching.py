"""Cuts a chunk's inputs into the batches that methods are given."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre, CleanValues, centre_of, clean_values, with_clauses
from noisecert.bounds.correlation import with_mixing
from noisecert.bounds.guards import guarded
from noisecert.bounds.prepared import Prepared
from noisecert.errors import ModelRefusedError
from noisecert.model import Model
from noisecert.properties import Clean
from noisecert.properties.clauses import Clauses
from noisecert.proving.batch import MOST_CARRIED_RIVALS, AsDeployed, Batch, UnloweredBatch
from noisecert.proving.linear_prover import problems_in_memory
from noisecert.proving.reference import Reference
from noisecert.schemas.base import Floats, Indices
from noisecert.schemas.column_kinds import alike_runs
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.plan import Plan


class PlacedBatch(NamedTuple):
    at: int
    """The place of the batch's first input in the chunk."""
    batch: Batch | UnloweredBatch
    clean: Clean


def batches(
    model: Model,
    plan: Plan,
    start: int,
    x: Floats,
    device: torch.device,
    is_bounded: bool = True,
    labels: Indices | None = None,
    may_fall_back: bool = False,
) -> Iterator[PlacedBatch]:
    """Gives batches that fit the memory, each checked against the reference runtime.

    With `may_fall_back`, an input at which a sensitive model fails that check comes unlowered, and is not refused.
    """
    noise = plan.fitted_noise(model.description)

    def centre_at(at: int, inputs: Tensor, scores: Tensor, inner: CleanValues) -> tuple[Centre, Clauses, Clean]:
        part = slice(at, at + len(inputs))
        clean = Clean(scores.cpu().numpy(), model.description.outputs, None if labels is None else labels[part])
        differences = model._classifier.check(x[part], clean.scores, start=start + at)
        asked = plan.options.what_must_hold
        doubts = model._classifier.doubts(clean.scores, differences, asked.deciding_scores(clean))
        clauses = asked.clauses(clean)
        centre = centre_of(inputs, scores, clauses, inner).doubting(doubts).within(noise.limits)
        if asked.is_about_values and clean.outputs.head != "plain":
            centre = replace(centre, lenient=with_clauses(centre, asked.clauses(replace(clean, is_lenient=True))))
        return centre, clauses, clean

    def as_deployed(places: range, own: Model) -> tuple[AsDeployed, Clean]:
        scorer = own._scorer(device)
        inputs = torch.tensor(readings[places.start : places.stop], device=device)
        tested, _, clean = centre_at(places.start, inputs, scorer(inputs), CleanValues({}, {}))
        return AsDeployed(scorer, tested), clean

    def unlowered(places: range, own: Model, scale: Floats) -> PlacedBatch:
        (scorer, tested), clean = as_deployed(places, own)
        batch = UnloweredBatch(tested, plan, noise.law, scorer, torch.tensor(scale, device=device))
        return PlacedBatch(places.start, batch, clean)

    def lowered(places: range, own: Model, prepared: Prepared, own_noise: FittedNoise) -> PlacedBatch:
        inputs = torch.tensor(readings[places.start : places.stop], device=device)
        inner = clean_values(prepared.exact, inputs)
        tested, clauses, clean = centre_at(places.start, inputs, inner.values[prepared.exact.output], inner)
        centre = guarded(prepared, tested, clauses) if is_bounded else tested
        reference = Reference(own._classifier, clean, own_noise.box)
        runtime = own._fast_run if device.type == "cpu" else None
        deployed = as_deployed(places, own)[0] if model.description.is_sensitive else None
        batch = Batch(tested, plan, noise.law, prepared, centre, model.description.cost, reference, runtime, deployed)
        return PlacedBatch(places.start, batch, clean)

    readings = noise.readings(x)
    for alike in _runs(noise, x):
        own_model = model._holding(x[alike.start], noise.still(x[alike.start]))
        own_noise = noise.of_inputs(start + alike.start)
        scale = own_noise.sizes(x[alike.start])
        if model.description.obstacles:
            yield unlowered(alike, own_model, scale)
            continue
        prepared = own_model._prepared(device, scale)
        if noise.law.unmixed and noise.mixing:
            prepared = with_mixing(prepared, noise.mixing)
        rows = max(model.classes, plan.proof_rows(model.description))
        step = problems_in_memory(prepared, rows if is_bounded else min(rows, MOST_CARRIED_RIVALS + 1))
        waiting = deque(_pieces(alike, step))
        while waiting:
            places = waiting.popleft()
            try:
                placed = lowered(places, own_model, prepared, own_noise)
            except ModelRefusedError:
                if not (may_fall_back and model.description.is_sensitive):
                    raise
                if len(places) > 1:
                    waiting.extendleft(reversed(_pieces(places, -(-len(places) // 2))))
                    continue
                placed = unlowered(places, own_model, scale)
            yield placed


def _pieces(places: range, length: int) -> list[range]:
    return [places[at : at + length] for at in range(0, len(places), length)]


def _runs(noise: FittedNoise, x: Floats) -> list[range]:
    """A batch shares its noise sizes, and the constants that its categories and blanks put in the network."""
    if noise.noise.differs_by_input:
        return _pieces(range(len(x)), 1)
    return alike_runs(noise.kinds, x) if noise.kinds else [range(len(x))]
