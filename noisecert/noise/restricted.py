"""Keeps a law's dropout and quantisation to some of the features. A scale of 0 does that for the additive noise."""

from dataclasses import replace
from typing import Any

import numpy as np

from noisecert.noise.bits import RandomBits, as_portable_as
from noisecert.noise.constants import Constants
from noisecert.noise.law import Law
from noisecert.schemas.base import Mask


def only_on(law: Law, is_noisy: Mask) -> Law:
    """The features that are not marked are never dropped or rounded. The clip stays as it is."""
    if (effects := law.aftereffects) is None:
        return law
    if effects.steps:
        effects = replace(effects, steps=Constants(effects.steps.like(np.empty(0)) * is_noisy))
    if effects.rates is None:
        return replace(law, aftereffects=effects)
    marks = Constants(is_noisy.astype(float))

    def fill(out: Any, bits: RandomBits, first: int) -> None:
        law.fill(out, bits, first)
        out.reshape(-1, 2, len(is_noisy))[:, 1] *= marks.like(out)

    effects = replace(effects, rates=effects.rates * is_noisy)
    return replace(law, fill=as_portable_as(law.fill, fill), aftereffects=effects)
