"""Pictures of inputs: with noise on them, or with the coefficient rows that weigh them."""

import math
from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from noisecert.schemas.base import Floats
from noisecert.schemas.column_kinds import ColumnKind, Kinds, are_still
from noisecert.schemas.inputs import without_ones
from noisecert.schemas.samples import Preview
from noisecert.schemas.wording import feature_name, short

_MOST_CLASSES = 20
_COLUMNS = 5
_TILE = 168  # These three lengths are in pixels.
_GAP = 8
_CAPTION = 18
_POSITIVE = np.array([200, 30, 40])
_NEGATIVE = np.array([30, 90, 200])
_LEAST_SIDE = 8
_MOST_SIDE = 192
_MOST_VALUES = 12


def preview(
    clean: Floats, noisy: Floats, shape: list[int], columns: Sequence[str] = (), kinds: Kinds | None = None
) -> Preview:
    """Both pictures have the clean input's range of brightness."""
    if kinds and (still := are_still(kinds, clean)).any():
        held = {place: _held(kinds[place], clean[place]) for place in np.flatnonzero(still[:_MOST_VALUES]).tolist()}
        shown = preview(np.where(still, 0.0, clean), np.where(still, 0.0, noisy), shape, columns)
        readings = [0.0] if still.all() else clean[~still].tolist()
        return shown.model_copy(update={"held": held, "pictures": None, "range": [min(readings), max(readings)]})
    low = float(clean.min())
    high = float(clean.max())
    first, second = (_planes((each.reshape(shape) - low) / (high - low or 1)) for each in (clean, noisy))
    return Preview(
        pictures=[_data_url(first), _data_url(second)] if min(first.shape[1:]) >= _LEAST_SIDE else None,
        values=np.stack([clean, noisy], 1)[:_MOST_VALUES].tolist(),
        features=len(clean),
        range=[low, high],
        names=[feature_name(number, columns) for number in range(min(len(clean), _MOST_VALUES))],
    )


def _held(kind: ColumnKind, value: float) -> str:
    if (cell := kind.cell(value)) is None:
        return "(not used)" if kind.role == "unused" else "(blank)"
    return short(cell) if isinstance(cell, str) else f"{cell:.15g}"


def _data_url(planes: Floats) -> str:
    """A large image is thinned and not averaged, which would hide its noise."""
    pixels = np.moveaxis(planes, 0, -1) if len(planes) == 3 else planes.mean(0)
    picture = Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8))
    content = BytesIO()
    picture.thumbnail((_MOST_SIDE, _MOST_SIDE), Image.Resampling.NEAREST, reducing_gap=None)
    picture.save(content, "PNG")
    return f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"


def picture_of_rows(x: Floats, rows: Floats, prediction: int) -> Image.Image:
    """A tile for each class: the input in grey, under positive coefficients in red and negative ones in blue."""
    others = [each for each in range(len(rows)) if each != prediction]
    shown = sorted([prediction, *others[: _MOST_CLASSES - 1]])
    ink = _planes(x).mean(0)
    grey = 255 - 90 * (ink - ink.min()) / (np.ptp(ink) or 1)
    size = tuple(max(_CAPTION, round(_TILE * length / max(ink.shape))) for length in ink.shape[::-1])
    across = _TILE + _GAP
    down = size[1] + _CAPTION + _GAP
    columns = min(_COLUMNS, len(shown))
    picture = Image.new("RGB", (columns * across + _GAP, math.ceil(len(shown) / columns) * down + _GAP), "white")
    pen = ImageDraw.Draw(picture)
    for place, number in enumerate(shown):
        left = _GAP + place % columns * across
        top = _GAP + place // columns * down + _CAPTION
        picture.paste(_tile(grey, rows[number]).resize((size[0], size[1]), Image.Resampling.NEAREST), (left, top))
        pen.rectangle([left - 1, top - 1, left + size[0], top + size[1]], outline="silver")
        name = f"class {number}{' (predicted)' if number == prediction else ''}"
        pen.text((left, top - _CAPTION + 2), f"{name}: {np.mean(rows[number] == 0):.0%} zero", "black")
    return picture


def _tile(grey: Floats, row: Floats) -> Image.Image:
    """Each position shows its largest channel. The root keeps small coefficients apart from zeros."""
    planes = _planes(row)
    values = np.take_along_axis(planes, np.abs(planes).argmax(0)[None], 0)[0, ..., None]
    opacity = np.sqrt(np.abs(values) / (np.abs(values).max() or 1))
    colours = opacity * np.where(values > 0, _POSITIVE, _NEGATIVE) + (1 - opacity) * grey[..., None]
    return Image.fromarray(colours.round().astype(np.uint8))


def _planes(values: Floats) -> Floats:
    """`[channels, height, width]`. A long flat input is a square if its length allows."""
    shape = without_ones(values.shape) or (1,)
    if len(shape) == 1:
        side = math.isqrt(shape[0])
        return values.reshape(1, side if side >= _LEAST_SIDE and side * side == shape[0] else 1, -1)
    if len(shape) == 3 and shape[-1] < shape[0]:
        return np.moveaxis(values.reshape(shape), -1, 0)
    return values.reshape(-1, *shape[-2:])
