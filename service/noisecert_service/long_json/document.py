"""Checks a JSON file against a schema, in memory that follows the file's size."""

import math
import os
from codecs import BOM_UTF8
from typing import IO, Any, Generic, TypeVar

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.schemas import limits
from noisecert.schemas.base import Strict
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.model import ModelOptions, Normalize, StoredModel
from noisecert.schemas.noise import Noise
from noisecert_service.long_json import bulk, options
from noisecert_service.long_json.pieces import PIECE_BYTES, Long, read, whole

_Schema = TypeVar("_Schema", bound=Strict)
_PACKERS = {"inputs": bulk.inputs_of, "labels": bulk.labels_of}
_FOLLOW_THE_MODEL = ("noise", "property")
_FOLLOW_THE_DATA = ("divide_by", "subtract", "noise", "normalize")
_BYTES_FOR_A_VALUE = 16
_MOST_VALUES = 2**21  # More take over a second to validate, and no other thread runs meanwhile.
_BYTES_FOR_A_WORD = 40


def is_long(file: IO[bytes]) -> bool:
    return file.seek(0, os.SEEK_END) > PIECE_BYTES


class Document(Generic[_Schema]):
    """A field that cannot be packed becomes Python objects, so it is refused if it has more values than can be used.

    For the noise and the property, that depends on the model. So `outline` may lack them, and `complete` adds them.
    For the options of input files and of training, it depends on the data, and `complete_for_data` adds them.
    """

    outline: _Schema

    def __init__(self, file: IO[bytes], schema: type[_Schema]) -> None:
        self._schema = schema
        self._packed: dict[str, Any] = {}
        self._waiting: dict[str, Any] = {}
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size <= PIECE_BYTES:
            self.outline = schema.parse(file.read())
            return
        top = read(file, len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
        if not isinstance(top, Long) or top.is_list:
            schema.parse(b"[]")  # This raises the usual error.
        self._fields = _fields_of(top, schema)
        self._room = max(limits.MAX_JSON_VALUES, min(_MOST_VALUES, size // _BYTES_FOR_A_VALUE))
        takes_data = {"model", "inputs"} <= schema.model_fields.keys()
        for name, group in (("noise", Noise), ("normalize", Normalize)):
            if isinstance(given := self._fields.get(name), Long) and not given.is_list:
                self._fields[name] = _fields_of(given, group, f"{name}: ")
        if takes_data:
            self._pack(bulk.LIGHT + size // _BYTES_FOR_A_WORD)
        self._admit_options()
        can_wait = not issubclass(schema, ModelOptions)
        if can_wait and sum(map(_weight, self._fields.values())) > self._room:
            later = _FOLLOW_THE_MODEL if takes_data else _FOLLOW_THE_DATA
            self._waiting = {name: self._fields.pop(name) for name in later if name in self._fields}
        self.outline = self._validated(self._fields, {})

    @property
    def is_complete(self) -> bool:
        return not self._waiting

    def complete(self, model: StoredModel) -> _Schema:
        if self.is_complete:
            return self.outline
        return self._completed(math.prod(model.description().input_shape), _usable_with(model))

    def complete_for_data(self, features: int) -> _Schema:
        return self.outline if self.is_complete else self._completed(features, {})

    def _completed(self, features: int, usable: dict[str, int]) -> _Schema:
        packed = {name: options.within(name, value, features) for name, value in self._waiting.items()}
        return self._validated(self._fields | packed, usable)

    def _admit_options(self) -> None:
        fields = self._fields
        if issubclass(self._schema, ModelOptions) and isinstance(given := fields.get("normalize"), dict):
            fields["normalize"] = options.normalisation(given, fields.get("input_shape"))
        if issubclass(self._schema, DatasetOptions):
            fields |= {name: options.names(fields[name]) for name in ("inputs", "classes") if name in fields}

    def _pack(self, most_words: int) -> None:
        for name, pack in _PACKERS.items():
            if options.is_heavy(self._fields.get(name)):
                self._packed[name] = pack(self._fields[name], most_words)
                self._fields[name] = []
        noise = self._fields.get("noise")
        if isinstance(noise, dict) and isinstance(given := noise.get("residuals"), Long) and given.weight > bulk.LIGHT:
            noise["residuals"] = bulk.residuals_of(given)

    def _validated(self, fields: dict[str, Any], usable: dict[str, int]) -> _Schema:
        weights = {name: _weight(value) for name, value in fields.items() if name != "noise"}
        noise = fields.get("noise")
        if isinstance(noise, dict):
            weights |= {f"noise.{name}": _weight(value) for name, value in noise.items()}
        else:
            weights["noise"] = _weight(noise)
        excess = {name: max(0, weight - usable.get(name, 0)) for name, weight in weights.items()}
        if sum(excess.values()) > self._room:
            raise TooLargeError(
                f"{max(excess, key=excess.__getitem__)}: has far more values than "
                f"{'this model can use' if usable else 'this field takes'}, and is past the limit of "
                f"{self._room:,} for a request of this size; check its shape"
            )
        values = {name: whole(value) for name, value in fields.items()}
        for group in ("noise", "normalize"):
            if isinstance(members := fields.get(group), dict):
                values[group] = {name: whole(value) for name, value in members.items()}
        return self._schema.parse(values).model_copy(update=self._packed)


def _fields_of(given: Long, schema: type[Strict], place: str = "") -> dict[str, Any]:
    """Stops at the first unknown field, since there may be millions."""
    fields: dict[str, Any] = {}
    for piece in given.pieces():
        for key in piece:
            if key not in schema.model_fields:
                try:
                    schema.parse({key: None})
                except InvalidRequestError as error:
                    raise InvalidRequestError(f"{place}{error}") from None
        fields |= piece
    return fields


def _weight(value: Any) -> int:
    """What came within one piece is too short to count."""
    if isinstance(value, dict):
        return sum(each.weight for each in value.values() if isinstance(each, Long))
    return value.weight if isinstance(value, Long) else 0


def _usable_with(model: StoredModel) -> dict[str, int]:
    """Gives the most weight that each large field can have, and still fit the model."""
    description = model.description()
    shape = description.input_shape
    features = math.prod(shape)
    per_feature = features + 3 * sum(math.prod(shape[:axis]) for axis in range(len(shape)))
    correlated = features if features <= limits.MAX_CORRELATED_FEATURES else 0
    outputs = description.outputs.count or description.classes
    boxes = limits.MAX_BOX_NUMBERS + 3 * (limits.MAX_BOX_NUMBERS // features)
    return {
        **{f"noise.{name}": per_feature for name in ("scale", "relative", "shot", "quantize", "dropout")},
        "noise.clip": 2 * per_feature,
        "noise.correlation": correlated * (correlated + 3),
        "noise.boxes": 2 * boxes,
        "property": min(limits.MAX_PROPERTY_WEIGHTS, limits.MAX_INEQUALITIES * outputs),
    }
