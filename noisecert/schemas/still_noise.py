"""Keeps a request's noise off a table's categories and blanks, and says so."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.schemas.base import Floats, Mask, folded
from noisecert.schemas.column_kinds import Kinds, are_readings, as_identifier
from noisecert.schemas.inputs import per_feature
from noisecert.schemas.wording import counted, feature_name, listed_names

if TYPE_CHECKING:
    from noisecert.schemas.noise import Noise


def with_zero_residuals(noise: "Noise", kinds: Kinds, columns: Sequence[str]) -> "Noise":
    """Residuals that name their columns need not name those that carry no noise."""
    residuals = noise.residuals
    if residuals is None or not residuals.columns or not columns:
        return noise
    named = {_key(name) for name in residuals.columns}
    own = zip(columns, kinds, strict=True)
    if not (lacking := [name for name, kind in own if kind.role != "reading" and _key(name) not in named]):
        return noise
    rows = np.pad(residuals.values, [(0, 0), (0, len(lacking))])
    return noise.with_residuals(residuals.holding(rows, [*residuals.columns, *lacking]))


def refuse_noise_on_categories(asked: "Noise", fitted: "Noise", kinds: Kinds, columns: Sequence[str]) -> None:
    """`fitted` is `asked` with lists in place of names. One number for all features is one for all readings."""
    is_category = np.array([kind.role == "category" for kind in kinds])
    if fitted.boxes and (is_category.any() or any(kind.blank_numbers for kind in kinds)):
        raise InvalidRequestError("noise.boxes: a box cannot say which values are categories or blanks; send a table")
    given: dict[str, Any] = {name: getattr(fitted, name) for name in ("scale", "relative", "shot", "quantize")}
    given["dropout.rate"] = fitted.dropout.rate if fitted.dropout else None
    touched: dict[str, Mask] = {
        name: per_feature(f"noise.{name}", values, [len(kinds)]) != 0
        for name, values in given.items()
        if isinstance(values, list) and np.size(values) > 1
    }
    if fitted.residuals and fitted.residuals.is_loaded:
        touched["residuals"] = np.asarray(fitted.residuals.values.any(0))
    if isinstance(asked.correlation, dict):
        touched["correlation"] = (np.array(fitted.correlation) != np.eye(len(kinds))).any(0)
    if limited := {_key(name) for side in asked.clip or () if isinstance(side, dict) for name in side}:
        touched["clip"] = np.array([_key(name) in limited for name in columns])
    for field, is_touched in touched.items():
        if (is_wrong := is_touched & is_category).any():
            way_out = "leave it out" if field in ("clip", "correlation") else "leave it out, or give it 0"
            raise InvalidRequestError(
                f"noise.{field}: the column {feature_name(int(is_wrong.argmax()), columns)} is a category to this "
                f"model, so it cannot carry noise; {way_out}"
            )


def caveats(kinds: Kinds, columns: Sequence[str], x: Floats, is_touched: Mask, steps: Floats) -> list[str]:
    """Says what the answer does not cover. `is_touched` marks the values that the noise can change, after `steps`."""
    found = []
    if categories := [place for place, kind in enumerate(kinds) if kind.role == "category"]:
        found.append(
            f"No noise was put on the categories in {listed_names(categories, columns)}, "
            "so nothing is claimed about a change of category."
        )
    is_blank = np.stack([kind.is_blank(own) for kind, own in zip(kinds, x.T, strict=True)], 1) & are_readings(kinds)
    if is_blank.any():
        found.append(
            f"No noise was put on the blanks in {listed_names(np.flatnonzero(is_blank.any(0)).tolist(), columns)}, "
            f"which {counted(int(is_blank.any(1).sum()), 'input has', 'inputs have')}."
        )
    if quiet := int((~is_touched.any(1)).sum()):
        found.append(f"For {counted(quiet, 'input', 'inputs')} that leaves no noise at all, so nothing was tested.")
    is_rounded = (steps > 0) & (steps == np.round(steps))
    is_unrounded = np.array([kind.type == "whole" for kind in kinds]) & is_touched.any(0) & ~is_rounded
    if is_unrounded.any():
        found.append(
            f"The file takes whole numbers in {listed_names(np.flatnonzero(is_unrounded).tolist(), columns)}, but "
            "the noisy values were not rounded; to round them, give the noise a quantize of 1 there."
        )
    return found


def _key(name: str) -> str:
    return as_identifier(folded(name))
