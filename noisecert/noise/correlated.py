"""Correlation, which wraps a law that looks the same from every direction."""

from dataclasses import replace
from typing import Any

from noisecert.noise.bits import RandomBits, as_portable_as
from noisecert.noise.law import Law
from noisecert.noise.mixing import Mixing


def correlated(law: Law, mixing: Mixing, features: int) -> Law:
    """Keeps the law's tails, which the bounds then apply to `Lᵀ·a` in place of a row `a`.

    The facts about clipping are dropped, since they rest on the features' independence.
    """
    assert law.spherical is not None
    white = law.spherical(features)

    def fill(out: Any, bits: RandomBits, first: int) -> None:
        white.fill(out, bits, first)
        draws = bits.for_products(out.reshape(-1, features))
        draws[:] = mixing.apply(draws)

    return Law(
        name=law.name,
        words=replace(law.words, adjective=f"correlated {law.words.adjective}"),
        definition=law.definition,
        fill=as_portable_as(white.fill, fill),
        tails=white.tails,
        feature_level=white.feature_level,
        shared_factor=white.shared_factor,
        holds_below=white.holds_below,
        survival=white.survival if white.is_standard_normal else None,
        from_normal=mixing.apply if white.is_standard_normal else None,
        normal_stretch=mixing.gain if white.is_standard_normal else None,
        unmixed=white,
    )
