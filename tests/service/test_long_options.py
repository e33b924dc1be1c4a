"""Long options that the release accepted mean what they mean to a parser that takes them whole."""

import json
from io import BytesIO

import numpy as np
import pytest
from starlette.datastructures import UploadFile

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.schemas import limits
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.model import ModelOptions
from noisecert.schemas.request import CertifyRequest
from noisecert.schemas.training import TrainRequest
from noisecert_service.long_json.document import Document
from noisecert_service.routes.datasets import options_for, read_uploads
from noisecert_service.routes.receiving import LongText


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_VALUES", 1000)


def digits(*shape):
    return np.random.default_rng(0).integers(1, 10, shape).tolist()


def sent(schema, fields):
    return Document(BytesIO(json.dumps(fields).encode()), schema)


def zeros(*shape):
    np.save(file := BytesIO(), np.zeros((1, *shape), np.uint8))
    file.seek(0)
    return [UploadFile(file, filename="x.npy")]


def test_a_large_image_is_subtracted():
    fields = {"subtract": digits(3, 512, 512)}
    files = zeros(3, 512, 512)
    options = options_for(files, sent(DatasetOptions, fields), "options")
    assert options.model_dump_json() == DatasetOptions.parse(json.dumps(fields)).model_dump_json()
    np.testing.assert_array_equal(-read_uploads(files, options).x.ravel(), np.ravel(fields["subtract"]))


def test_a_long_column_is_taken_only_if_the_data_can_use_it(low_limit):
    document = sent(DatasetOptions, {"divide_by": [[2]] * 70_000})
    assert options_for(zeros(70_000, 1), document, "options").divide_by == [[2.0]] * 70_000
    with pytest.raises(TooLargeError, match="options: divide_by: has far more"):
        options_for(zeros(784), document, "options")


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (ModelOptions, {"normalize": {"mean": digits(3, 160, 160), "std": digits(160, 160, 1)}}),
        (ModelOptions, {"normalize": {"mean": [[1]] * 70_000}, "input_shape": [70_000, 1]}),
        (DatasetOptions, {"classes": [*map(str, range(70_000))], "inputs": [*range(70_000)]}),
    ],
)
def test_long_options_are_stored_as_the_same_text(low_limit, schema, fields):
    assert sent(schema, fields).outline.model_dump_json() == schema.parse(json.dumps(fields)).model_dump_json()


@pytest.mark.parametrize("entry", [[1], [], {}])
def test_junk_is_refused_before_it_is_built(low_limit, entry):
    for schema, fields in (
        (ModelOptions, {"normalize": {"mean": [entry] * 70_000}}),
        (DatasetOptions, {"classes": [entry] * 70_000}),
    ):
        with pytest.raises((TooLargeError, InvalidRequestError), match=r"far more values|numbers only"):
            sent(schema, fields)


def test_every_input_may_have_a_class_of_its_own():
    labels = [*range(100_000)]
    assert sent(CertifyRequest, {"model": "m", "inputs": {"dataset": "d"}, "labels": labels}).outline.labels == labels


@pytest.mark.parametrize("high", [10, [[10] * 300] * 300], ids=["number", "array"])
def test_training_takes_a_value_for_each_feature(low_limit, high):
    image = digits(300, 300)
    fields = {"dataset": "d", "normalize": {"std": image}, "noise": {"scale": image, "clip": [image, high]}}
    document = sent(TrainRequest, fields)
    assert document.complete_for_data(90_000) == TrainRequest.parse(json.dumps(fields))
    with pytest.raises(TooLargeError):
        document.complete_for_data(784)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_long_text_part_is_decoded_as_a_short_one_is(encoding):
    classes = [f"café {number}" for number in range(5000)]
    with (text := LongText()).file as file:
        file.write(json.dumps({"classes": classes}, ensure_ascii=False).encode(encoding))
        text.recode()
        assert Document(file, DatasetOptions).outline.classes == classes
