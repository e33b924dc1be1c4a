"""Sets aside a regressor's targets, which are neither classes nor features.

A file is read before the model and the question are known. So its reader leaves a note where labels are not classes,
and only what needs classes refuses it.
"""

import math
import re
from dataclasses import replace

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.columns import HAS_LABELS
from noisecert.readers.data.dataset import Dataset, some
from noisecert.schemas.base import folded
from noisecert.schemas.model import ModelDescription

_NOT_CLASSES = "The labels were set aside as a regressor's targets, since "
_UNUSED = "The inputs' labels or targets were set aside, since this question does not use them."
# The surest name comes first, since a column called y may be a coordinate.
_TARGET_NAMES = [
    re.compile(name) for name in (r"targets?([ _].+|[0-9]+)?", r"labels?([ _]?[0-9]+)?", r"y([ _]?[0-9]+)?")
]


def with_targets_noted(data: Dataset, cause: str) -> Dataset:
    """Records that the file has labels which are not classes. `cause` is a clause that says what shows it."""
    return data.noted(f"{_NOT_CLASSES}{cause}.")


def why_targets(data: Dataset) -> str | None:
    """Says what showed that the file's labels are not classes, if they are not."""
    return next((note[len(_NOT_CLASSES) : -1] for note in data.notes if note.startswith(_NOT_CLASSES)), None)


def refuse_targets(data: Dataset) -> None:
    """Refuses labels that are not classes. To go on without them would hide every wrong prediction."""
    if cause := why_targets(data):
        raise InvalidRequestError(
            f"labels: these must be classes here, but {cause}. If the column is an input, name it in the input option "
            "inputs. If it holds a regressor's targets, ask about the property tolerance"
        )


def without_targets(data: Dataset, model: ModelDescription) -> Dataset:
    """Gives the inputs alone, for a question that does not use labels."""
    _refuse_coordinate(data, model)
    if data.labels is not None:
        data = replace(data, labels=None).noted(_UNUSED)
    return without_target_columns(data, model)


def without_target_columns(data: Dataset, model: ModelDescription) -> Dataset:
    """Leaves out the columns that are named as targets are, if the model takes just so many fewer."""
    surplus = len(data.columns) - math.prod(model.input_shape)
    if surplus <= 0 or data.inputs.input_shape != (len(data.columns),) or not _is_left_to_us(data, model):
        return data
    for pattern in _TARGET_NAMES:
        targets = [name for name in data.columns if pattern.fullmatch(folded(name))]
        if len(targets) == surplus:
            kept = [place for place, name in enumerate(data.columns) if name not in targets]
            columns = [data.columns[place] for place in kept]
            if rival := _rival_of_y(columns) if folded(targets[0]) == "y" else None:
                raise _coordinate(rival)
            data = data.picked(kept)
            return data.noted(f"Set aside as targets, since the model takes only the other columns: {some(targets)}.")
    return data


def _refuse_coordinate(data: Dataset, model: ModelDescription) -> None:
    """If the column y was wrongly taken for the targets, the real ones would be read as a feature in its place."""
    is_named = data.origin.options is not None and data.origin.options.labels is not None
    is_y = folded(f"{HAS_LABELS} y.") in map(folded, data.notes)
    if is_y and not is_named and _is_left_to_us(data, model) and (rival := _rival_of_y(data.columns)):
        raise _coordinate(rival)


def _is_left_to_us(data: Dataset, model: ModelDescription) -> bool:
    """Whether neither the model's file nor the option inputs names the columns of features."""
    return not model.features and not (data.origin.options and data.origin.options.inputs)


def _rival_of_y(columns: list[str]) -> str | None:
    """Finds, among a table's other columns, one that suggests that y is a feature."""
    telling = ("x", "target") if len(columns) > 1 else ("target",)
    return next((name for name in columns if folded(name) in telling), None)


def _coordinate(rival: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"inputs: beside the column {rival!r}, the column y could be a feature or the target; name the target's "
        "column in the input option labels, or send only the features"
    )
