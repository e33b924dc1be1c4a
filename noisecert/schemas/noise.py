"""The noise that a request asks about."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from noisecert.errors import InvalidRequestError
from noisecert.noise import LAWS
from noisecert.noise.law import Law
from noisecert.noise.uniform import UNIFORM
from noisecert.schemas import limits
from noisecert.schemas.base import (
    WHEN_SET,
    Floats,
    NamedIn,
    NumberOrArray,
    Strict,
    as_list,
    finite_numbers,
    folded,
    number_or_array,
    plain,
    suggest,
)
from noisecert.schemas.boxes import Boxes
from noisecert.schemas.column_kinds import as_identifier
from noisecert.schemas.fitted_noise import declared_law
from noisecert.schemas.residuals import GivenResiduals, Residuals

_Number = Annotated[float, Field(strict=True, ge=-limits.LARGEST_MAGNITUDE, le=limits.LARGEST_MAGNITUDE)]


def _per_feature(value: Any) -> Any:
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):  # A pandas series has names too.
        named = {str(name): number_or_array(each) for name, each in value.items()}
        if not named or not all(isinstance(each, float) for each in named.values()):
            raise ValueError("an object must give one number for each column that it names")
        return named
    return number_or_array(value)


def values_of(given: Any) -> Any:
    """Gives the numbers in a field that may be a number, an array, or an object by column name."""
    return np.asarray(list(given.values()) if isinstance(given, dict) else given)


def _check_size(size: Any) -> Any:
    values = values_of(size)
    if (values < 0).any():
        raise ValueError("must not be negative")
    if ((values > 0) & (values < limits.SMALLEST_EPSILON)).any():
        raise ValueError(f"must be 0 or at least {limits.SMALLEST_EPSILON:g}")
    return size


def _check_pair(clip: Any) -> Any:
    pair = as_list(clip)
    if pair is not None and len(pair) != 2:
        raise ValueError("must be two limits, [lo, hi]; each may be an array")
    return pair


class _Matrix(list[Any]):
    """Nested lists that keep their array, since turning a large matrix back into one takes longer than a proof."""

    def __init__(self, array: Floats) -> None:
        super().__init__(array.tolist())
        self._array = array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self._array, dtype, copy=copy)


def _check_correlation(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, Mapping) or hasattr(value, "columns"):  # A data frame has names too.
        if not all(isinstance(row, Mapping) or hasattr(row, "to_dict") for _, row in value.items()):
            raise ValueError('by column name, it must have the form {"a": {"b": 0.5}}')
        return validate({str(name): _per_feature(row) for name, row in value.items()})
    array = finite_numbers(value)
    return _Matrix(array.copy()) if array.ndim else float(array)


PerFeature = Annotated[float | list[Any] | dict[str, float], BeforeValidator(_per_feature)]
"""A number, an array that fits the input, or an object by column name."""
_Size = Annotated[PerFeature, AfterValidator(_check_size)]
_Correlation = Annotated[float | list[Any] | dict[str, dict[str, float]], WrapValidator(_check_correlation)]


class Dropout(Strict):
    """Each feature, on its own, is replaced by a fixed value now and then."""

    rate: _Size
    """The probability of that, for each feature."""
    value: Annotated[list[_Number], Field(min_length=1, max_length=16), BeforeValidator(as_list)] = [0.0]  # noqa: RUF012
    """What takes its place. Of several values, each is as likely as the others."""

    @field_validator("rate")
    @classmethod
    def _check_rate(cls, rate: Any) -> Any:
        if (values_of(rate) > 1).any():
            raise ValueError("is a probability, so it must be at most 1; write 0.2% as 0.002")
        return rate


class Noise(Strict):
    """Noise in the units of the inputs as sent. It is added, and then come dropout, the clip and quantisation.

    What is given for each feature may be a number, an array that fits the input, or an object by column name.
    """

    distribution: Annotated[str, NamedIn("distribution", LAWS.keys)] = UNIFORM.name
    scale: _Size = 1.0
    """Multiplies `epsilon`, and 0 leaves a feature untouched. With `relative` or `shot` it is 0 unless given."""
    clip: Annotated[tuple[PerFeature, PerFeature] | None, BeforeValidator(_check_pair)] = None
    """`[lo, hi]`: the noisy input is cut to these limits. A column that an object leaves out has no limit."""
    relative: Annotated[_Size | None, WHEN_SET] = None
    """A share of the reading. A feature's size is `epsilon·√(scale² + shot·|x| + (relative·x)²)`."""
    shot: Annotated[_Size | None, WHEN_SET] = None
    """A variance in proportion to the reading, as a camera's photon noise has."""
    df: Annotated[Annotated[float, Field(strict=True, ge=1, le=1e6)] | None, BeforeValidator(plain), WHEN_SET] = None
    """The degrees of freedom of Student's t. The fewer they are, the heavier its tails."""
    correlation: Annotated[_Correlation | None, WHEN_SET] = None
    """A matrix, which may be singular, or one number for all pairs of features."""
    blur: Annotated[NumberOrArray | None, WHEN_SET] = None
    """Smooths the noise by a Gaussian kernel of this standard deviation, in cells. A list has one for each axis."""
    blur_shape: Annotated[Annotated[list[Annotated[int, Field(ge=1)]], Field(max_length=8)] | None, WHEN_SET] = None
    """The shape of the image or series that `blur` smooths, where the model takes it flat."""
    residuals: Annotated[GivenResiduals | None, WHEN_SET] = None
    """Errors that were recorded, one input's to a row: an array, an object by column name, or `{"dataset": ID}`."""
    dropout: Annotated[Dropout | None, WHEN_SET] = None
    quantize: Annotated[_Size | None, WHEN_SET] = None
    """The step to whose multiples the noisy input is rounded, such as 1/255."""
    boxes: Annotated[Boxes | None, WHEN_SET] = None
    """One box for each input, as a VNN-LIB file gives them. The input is its centre, and the scale its half-widths."""

    @model_validator(mode="before")
    @classmethod
    def _default_scale(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and any(data.get(name) is not None for name in ("relative", "shot")):
            return {"scale": 0.0, **data}
        return data

    @model_validator(mode="after")
    def _check_fields_of_the_law(self) -> Self:
        law = LAWS[self.distribution]
        for name in law.parameters:
            if getattr(self, name) is None:
                raise ValueError(f"{self.distribution} needs {name}")
        for name in dict.fromkeys(name for each in LAWS.values() for name in each.fields):
            if getattr(self, name) is not None and name not in law.fields:
                able = " or ".join(each.name for each in LAWS.values() if name in each.fields)
                raise ValueError(f"{name} applies to the distribution {able}, not to {self.distribution}")
        if self.blur is not None and self.correlation is not None:
            raise ValueError("give either blur or correlation, since a blur is itself a correlation")
        if self.blur_shape is not None and self.blur is None:
            raise ValueError("blur_shape applies only with blur")
        return self

    @model_validator(mode="after")
    def _check_sizes_beside_boxes(self) -> Self:
        others = [name for name in ("relative", "shot", "residuals") if getattr(self, name) is not None]
        if self.boxes and (others or self.scale != 1):
            raise ValueError(
                f"{others[0] if others else 'scale'} does not apply to the boxes of a VNN-LIB file, "
                "whose half-widths are the noise's scale; epsilon makes them larger or smaller"
            )
        return self

    @property
    def law(self) -> Law:
        """What is known of this noise as a whole. Only the law of a `FittedNoise` can be drawn from."""
        return declared_law(self)

    @property
    def follows_the_input(self) -> bool:
        """Whether the noise's sizes depend on the input's values."""
        return self.relative is not None or self.shot is not None

    @property
    def differs_by_input(self) -> bool:
        """Whether each input has noise sizes of its own."""
        return self.follows_the_input or (self.boxes is not None and self.boxes.count > 1)

    @property
    def can_be_drawn(self) -> bool:
        """Is false for a record of residuals, which has their number and hash but not their values."""
        return self.residuals is None or self.residuals.is_loaded

    def with_residuals(self, residuals: Residuals | None) -> Self:
        return self if residuals is None else self.model_copy(update={"residuals": residuals})

    def fitting_residuals(self, shape: Sequence[int], columns: Sequence[str]) -> Self:
        """Gives the same noise with its residuals in the model's order, which names decide if both have them."""
        if self.residuals is None:
            return self
        places = None
        if self.residuals.columns and columns:
            places = places_of("residuals", self.residuals.columns, columns)
            if missing := [columns[place] for place in sorted(set(range(len(columns))) - set(places))]:
                raise InvalidRequestError(
                    f"noise.residuals: they have {len(places):,} of the model's {len(columns):,} columns, and lack "
                    f"{', '.join(repr(name[:80]) for name in missing[:5])}; give zeros for a feature without errors"
                )
        return self.with_residuals(self.residuals.fitted(shape, places))

    def by_position(self, columns: Sequence[str]) -> Self:
        """Gives the same noise with an array in place of each object by column name."""
        changed = {name: _listed(name, getattr(self, name), columns) for name in _PER_FEATURE}
        if self.clip:
            unlimited = (-limits.LARGEST_MAGNITUDE, limits.LARGEST_MAGNITUDE)
            changed["clip"] = tuple(_listed("clip", self.clip[side], columns, unlimited[side]) for side in (0, 1))
        if self.dropout:
            rate = _listed("dropout.rate", self.dropout.rate, columns)
            changed["dropout"] = self.dropout.model_copy(update={"rate": rate})
        if isinstance(self.correlation, dict):
            changed["correlation"] = _matrix(self.correlation, columns)
        return self.model_copy(update=changed)


_PER_FEATURE = ("scale", "relative", "shot", "quantize")
NoiseOrName = Annotated[Noise, BeforeValidator(lambda v: {"distribution": v} if isinstance(v, str) else v)]


def places_of(field: str, names: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Finds each name among the columns. Letter case and spaces around a name count only where they must."""
    if not columns:
        raise InvalidRequestError(
            f"noise.{field}: it names columns, but neither the inputs nor the model have column names; give a list"
        )
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for place, column in enumerate(columns):
        exact.setdefault(column, []).append(place)
        loose.setdefault(folded(column), []).append(place)
    places: dict[int, str] = {}
    for name in names:
        found = exact.get(name) or loose.get(folded(name), [])
        if not found:  # The columns may have the names that an exporter gave them.
            spelt = as_identifier(folded(name))
            found = [place for place, column in enumerate(columns) if as_identifier(folded(column)) == spelt]
        if not found:
            raise InvalidRequestError(f"noise.{field}: there is no column {name[:80]!r}; {suggest(name, columns[:50])}")
        if len(found) > 1:
            raise InvalidRequestError(f"noise.{field}: several columns are called {name[:80]!r}; give a list")
        if found[0] in places:
            raise InvalidRequestError(f"noise.{field}: {places[found[0]][:80]!r} and {name[:80]!r} are the same column")
        places[found[0]] = name
    return list(places)


def _listed(field: str, given: Any, columns: Sequence[str], otherwise: float = 0.0) -> Any:
    if not isinstance(given, dict):
        return given
    values = np.full(len(columns), otherwise)
    values[places_of(field, list(given), columns)] = list(given.values())
    return values.tolist()


def _matrix(pairs: dict[str, dict[str, float]], columns: Sequence[str]) -> Any:
    """A pair may be given in either order. Pairs that are left out are not correlated."""
    rows = places_of("correlation", list(pairs), columns)
    if len(columns) > limits.MAX_CORRELATED_FEATURES:
        raise InvalidRequestError(f"noise.correlation: the limit is {limits.MAX_CORRELATED_FEATURES:,} features")
    given = np.full((len(columns), len(columns)), np.nan)
    for row, others in zip(rows, pairs.values(), strict=True):
        given[row, places_of("correlation", list(others), columns)] = list(others.values())
    given = np.where(np.isnan(given), given.T, given)
    return np.where(np.isnan(given), np.eye(len(columns)), given).tolist()
