"""Tells from the nodes that use a table's columns which are readings and which are categories."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.carriers import Carriers
from noisecert.readers.onnx.column_inputs import WHOLE_TYPES, ColumnInput
from noisecert.readers.onnx.graph import attributes, describe
from noisecert.schemas.column_kinds import ColumnKind

_BLANK_WORDS = ("nan", "<NA>", "", "None")
"""What skl2onnx calls the category of blanks, in an encoder that was fitted to some. The likeliest is first."""
_LARGEST_EXACT = 2**53


@dataclass
class _Uses:
    """What the nodes do with one column."""

    is_used: bool = False
    is_category: bool = False
    takes_nan: bool = True
    listed: dict[Any, None] = field(default_factory=dict)
    accepted: set[Any] | None = None
    """The categories that no encoder rejects, if any rejects some."""
    blank_words: list[str] = field(default_factory=list)

    def add_encoder(self, encoder: onnx.NodeProto, is_text: bool) -> None:
        keys = _keys(encoder, is_text)
        self.is_category = True
        self.listed |= dict.fromkeys(keys)
        if _rejects_others(encoder):
            self.accepted = set(keys) if self.accepted is None else self.accepted.intersection(keys)


def find_kinds(inputs: Sequence[ColumnInput], carriers: Carriers) -> list[ColumnKind]:
    names = [name for each in inputs for name in each.names]
    uses = [_Uses() for _ in names]
    for node, name in carriers.uses:
        carrier = carriers.by_name[name]
        is_text = carrier.type == TensorProto.STRING
        encoders = carriers.encoders_of(node) if node else []
        if is_text and (node is None or encoders != [node]):
            raise ModelRefusedError(
                f"the column {names[carrier.columns.flat[0]][:80]!r} holds text, which "
                f"{describe(node) if node else 'its output'} takes; only an encoder of categories may. "
                "Export the model from after that step"
            )
        for column, is_filled in zip(carrier.columns.flat, carrier.is_filled.flat, strict=True):
            own = uses[column]
            own.is_used = True
            own.takes_nan &= bool(is_filled) or (node is not None and node.op_type == "IsNaN")
            # Arithmetic on whole numbers has no meaning for a noisy one.
            own.is_category |= carrier.type in WHOLE_TYPES
            for encoder in encoders:
                if encoder.output[0] in carriers.blank_tests:
                    own.blank_words += _keys(encoder, is_text)
                else:
                    own.add_encoder(encoder, is_text)
    types = [each.type for each in inputs for _ in each.names]
    return [_kind(own, types[n], list(carriers.blank_numbers.get(n, ()))) for n, own in enumerate(uses)]


def accept_any_category(carriers: Carriers) -> None:
    """Lets probes pass the encoders. A user's category that they would reject is refused before it gets here."""
    for node, _ in carriers.uses:
        for encoder in carriers.encoders_of(node) if node else ():
            for attribute in encoder.attribute:
                if attribute.name == "zeros":
                    attribute.i = 1


def _kind(uses: _Uses, input_type: int, blank_numbers: list[float]) -> ColumnKind:
    held: Literal["real", "whole", "text"] = "whole" if input_type in WHOLE_TYPES else "real"
    if input_type == TensorProto.STRING:
        held = "text"
    if not uses.is_used:
        return ColumnKind(role="unused", type=held)
    categories = [each for each in uses.listed if uses.accepted is None or each in uses.accepted]
    takes_others = uses.accepted is None
    if held == "text":
        words = list(dict.fromkeys([*categories, *uses.blank_words]))
        blanks = uses.blank_words or [word for word in _BLANK_WORDS if word in words]
        return ColumnKind(
            role="category",
            type=held,
            words=words,
            takes_others=takes_others,
            blank_word=next(iter(blanks), None),
            is_blank_word_guessed=not uses.blank_words and (len(blanks) > 1 or "None" in blanks),
        )
    if input_type == TensorProto.BOOL:
        categories = [each for each in (0, 1) if takes_others or each in categories]
        takes_others = False
    return ColumnKind(
        role="category" if uses.is_category or input_type == TensorProto.BOOL else "reading",
        type=held,
        numbers=categories,
        takes_others=takes_others,
        takes_nan=uses.takes_nan,
        blank_numbers=[each for each in blank_numbers if np.isfinite(each)],
    )


def _keys(encoder: onnx.NodeProto, is_text: bool) -> list[Any]:
    keys: list[Any] = []
    for name, value in attributes(encoder).items():
        if name.startswith(("cats_", "keys_", "classes_")) and isinstance(value, list | onnx.TensorProto):
            keys += numpy_helper.to_array(value).ravel().tolist() if isinstance(value, onnx.TensorProto) else value
    if is_text:
        try:
            return [
                each.decode() if isinstance(each, bytes) else each for each in keys if isinstance(each, bytes | str)
            ]
        except UnicodeDecodeError:
            raise ModelRefusedError(f"{describe(encoder)} has a category that is not UTF-8 text") from None
    numbers = [each for each in keys if isinstance(each, int | float) and np.isfinite(each)]
    if any(isinstance(each, int) and abs(each) >= _LARGEST_EXACT for each in numbers):
        raise ModelRefusedError(f"{describe(encoder)} has a category of over 15 digits; export that column as text")
    return numbers


def _rejects_others(encoder: onnx.NodeProto) -> bool:
    """scikit-learn's OrdinalEncoder raises an error where its file has no default, though the file answers -1."""
    settings = attributes(encoder)
    if encoder.op_type == "OneHotEncoder":
        return not settings.get("zeros", 1)
    return not any(name.startswith("default_") for name in settings)
