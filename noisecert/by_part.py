"""Answers a batch under the whole noise, and then under the noise of each of a breakdown's parts alone."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

from noisecert import progress, slices
from noisecert.bounds.correlation import with_mixing
from noisecert.bounds.guards import guarded
from noisecert.bounds.prepared import prepare
from noisecert.methods.schedule import Schedule, seconds
from noisecert.noise.restricted import only_on
from noisecert.properties import Clean
from noisecert.proving.batch import Batch, UnloweredBatch
from noisecert.schemas.base import Mask
from noisecert.schemas.rows import Row


def rows_with_parts(
    batch: Batch | UnloweredBatch,
    clean: Clean,
    steps: Schedule,
    part_steps: Schedule,
    rows_of: Callable[[Batch | UnloweredBatch, Schedule, Mask], Iterable[Row]],
    touched: Mask | None = None,
) -> list[Row]:
    """Gives each input's rows for the whole noise, followed by its rows for each part.

    Where inputs have categories or blanks, `touched` marks the values that the noise can change.
    """

    def has_noise(is_noisy: Mask | bool = True) -> Mask:
        return np.ones(len(batch), bool) if touched is None else np.asarray((touched & is_noisy).any(1))

    if (parts := batch.plan.parts) is None:
        return list(rows_of(batch, steps, has_noise()))
    whole_seconds, part_seconds = (seconds(list(chain(*each.values())), len(batch)) for each in (steps, part_steps))
    first, *later = progress.stretches([whole_seconds, *[part_seconds] * len(parts)])
    with progress.part(*first):
        rows = list(rows_of(batch, steps, has_noise()))
    for number, (name, stretch) in enumerate(zip(parts.names, later, strict=True)):
        with progress.part(*stretch), slices.within(("part", number)):
            is_noisy = parts.mask(number)
            for row in rows_of(_restricted(batch, clean, is_noisy), part_steps, has_noise(is_noisy)):
                row.feature = name
                rows.append(row)
    return sorted(rows, key=lambda row: row.input)


def _restricted(batch: Batch | UnloweredBatch, clean: Clean, is_noisy: Mask) -> Batch | UnloweredBatch:
    """Gives the same inputs with noise on the marked features alone.

    The draws are still joint ones, of which the other features take nothing. So the marked features keep their
    marginal law exactly, whatever ties them to the others.
    """
    law = only_on(batch.law, is_noisy)
    marks = torch.tensor(is_noisy, device=batch.tested.x.device)
    if isinstance(batch, UnloweredBatch):
        return replace(batch, scale=batch.scale * marks, law=law)
    whole = batch.prepared
    # This stays out of the model's small cache, where the parts would only push out one another and the whole noise.
    prepared = prepare(whole.exact, whole.fast, whole.exact_scale * marks)
    if whole.mixing:
        prepared = with_mixing(prepared, whole.mixing)
    centre = batch.centre
    if centre is not batch.tested:  # The inequalities that proofs rule out were chosen to suit the whole noise.
        centre = guarded(prepared, batch.tested, batch.plan.options.what_must_hold.clauses(clean))
    return replace(batch, prepared=prepared, centre=centre, law=law)
