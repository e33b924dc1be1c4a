"""Takes the size of a model's input from the inputs, where its file leaves that open."""

from typing import Any

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import Dataset, some
from noisecert.readers.data.frames import without_model
from noisecert.readers.data.label_columns import named_like_labels
from noisecert.schemas.dataset import StoredDataset
from noisecert.schemas.open_shape import OpenShape


def input_shape_for(shape: OpenShape, inputs: Any) -> list[int]:
    """`inputs` are in memory, or a dataset on a server."""
    data = inputs if isinstance(inputs, StoredDataset | Dataset) else without_model(inputs)
    if shape.axes[-1:] in ([], [None]) and (strays := named_like_labels(data.columns)):
        raise InvalidRequestError(
            f"inputs: the model takes any number of columns, so it would take {some(strays)} for features; "
            "name the labels' column in the input option labels, or set the model option input_shape"
        )
    whole = [data.count, *data.shape] if isinstance(data, StoredDataset) else data.inputs.shape
    return shape.settle(whole, data.channels)
