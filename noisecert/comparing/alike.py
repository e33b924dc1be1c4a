"""Refuses, before any long work, two models that cannot be asked the same question."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from noisecert.errors import InvalidRequestError, JobFailedError, ModelRefusedError
from noisecert.properties.classes import Classes
from noisecert.readers.data.dataset import some
from noisecert.readers.data.fitting import fields_by_position
from noisecert.readers.data.order import find_places
from noisecert.readers.data.own_labels import label_key
from noisecert.schemas.base import folded
from noisecert.schemas.column_kinds import as_identifier
from noisecert.schemas.estimate import Estimate
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.request import CertifyOptions
from noisecert.schemas.wording import counted, listed

AGES = ("old", "new")


@contextmanager
def about(age: str) -> Iterator[None]:
    """Makes an error say whether it came from the old model or from the new one."""
    try:
        yield
    except (InvalidRequestError, ModelRefusedError, JobFailedError) as error:
        error.args = (f"the {age} model: {error}",)
        raise


def check_alike(
    old: ModelDescription, new: ModelDescription, options: CertifyOptions, find_columns: Callable[[], Sequence[str]]
) -> None:
    """`find_columns` gives the inputs' own names for their features. It is called only if a model names its own."""
    _check_shapes(old.input_shape, new.input_shape)
    if old.features or new.features:
        _check_columns(old.features, new.features, options, find_columns())
    _check_outputs(old, new)
    check_labels(old.outputs.labels, new.outputs.labels, options)


def check_runs(estimate: Estimate) -> None:
    """Refuses a request for which a model would get no answer at all."""
    if not any(method.runs for method in estimate.methods):
        reasons = dict.fromkeys(reason for method in estimate.methods for reason in method.skipped)
        raise InvalidRequestError(
            f"every method would be skipped, so there is nothing to compare: {'; '.join(reasons)}"
        )


def _check_shapes(old: list[int], new: list[int]) -> None:
    """A model that takes its input flat can stand beside one that takes an image of as many numbers."""
    old_axes, new_axes = ([length for length in shape if length > 1] for shape in (old, new))
    is_one_flat = min(len(old_axes), len(new_axes)) == 1
    if old_axes != new_axes and not (is_one_flat and math.prod(old) == math.prod(new)):
        raise InvalidRequestError(
            f"the two models take different inputs: the old one takes shape {old}, and the new one {new}"
        )


def _check_columns(
    old: list[str] | None, new: list[str] | None, options: CertifyOptions, columns: Sequence[str]
) -> None:
    if old and new and (difference := _difference(old, new, _folded(old), _folded(new))):
        raise InvalidRequestError(f"the two models take different inputs: of their columns, {difference}")
    old_order = old or columns
    new_order = new or columns
    if not old_order or not new_order or _folded(old_order) == _folded(new_order):
        return
    features = old or new or []
    are_named = bool(columns) and None not in find_places(features, columns)
    if not are_named and not (old and new):  # Then both models take the inputs' columns as they stand.
        return
    orders = f"the two models take their columns in different orders (old: {some(old_order)}; new: {some(new_order)})"
    if not are_named:
        raise InvalidRequestError(f"{orders}, so the inputs must name their columns as the models do")
    if fields := fields_by_position(options.noise):
        raise InvalidRequestError(f"{orders}, so give the noise's {listed(fields)} by column name, and not as a list")
    if options.noise.blur is not None:
        raise InvalidRequestError(f"{orders}, so a blur would be another noise for each")


def _check_outputs(old: ModelDescription, new: ModelDescription) -> None:
    if old.outputs.count and new.outputs.count:
        counts = old.outputs.count, new.outputs.count
    else:
        counts = old.classes, new.classes
    if counts[0] != counts[1]:
        raise InvalidRequestError(
            f"the two models give different outputs: the old one gives {counted(counts[0], 'number', 'numbers')} "
            f"for each input, and the new one {counts[1]:,}"
        )


def check_labels(old: list[str] | None, new: list[str] | None, options: CertifyOptions) -> None:
    """Refuses labels that differ, and a property that the order of each model's labels would change."""
    if not old or not new:
        return
    old_keys, new_keys = ([label_key(label) for label in labels] for labels in (old, new))
    if difference := _difference(old, new, old_keys, new_keys):
        raise InvalidRequestError(f"the two models have different labels: {difference}")
    asked = options.what_must_hold
    has_positions = isinstance(asked, Classes) and not set(map(str, asked.allowed)) <= set(old)
    if old_keys != new_keys and (asked.is_about_values or has_positions):
        raise InvalidRequestError(
            f"the two models list their labels in different orders (old: {some(old)}; new: {some(new)}), so the "
            "property, which goes by position, would be another question for each"
        )


def _difference(old: list[str], new: list[str], old_keys: Sequence[object], new_keys: Sequence[object]) -> str:
    """Words the names that only one of the models has. Two names are the same if their keys are."""
    shared = set(old_keys) & set(new_keys)
    parts = []
    for age, names, keys in zip(AGES, (old, new), (old_keys, new_keys), strict=True):
        if own := [name for name, key in zip(names, keys, strict=True) if key not in shared]:
            parts.append(f"only the {age} one has {some(own)}")
    return ", and ".join(parts)


def _folded(names: Sequence[str]) -> list[str]:
    return [as_identifier(folded(name)) for name in names]
