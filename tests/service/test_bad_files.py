"""Each bad file gets a clear refusal within seconds, and the next job runs."""

import time

import numpy as np
import pytest
import torch
from torch import nn

from tests.support import graphs, uploads
from tests.support.files import DIGITS
from tests.support.input_files import image, npy, npy_header, npz
from tests.support.server import WAIT, problem
from tests.support.torch_files import exported, saved

PICTURE, HUNDRED_GB = image(np.eye(28, dtype=np.uint8)), (250_000, 100_000)
NEXT_JOB = {"model": "example", "inputs": [[0] * 784], "methods": ["crown"]}


class Calls:
    """Unpickling it calls the function."""

    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


def nan_layer():
    nn.init.constant_((layer := nn.Linear(2, 2)).weight, np.nan)
    return layer


def wide_layer():
    (layer := nn.Linear(2, 2, bias=False)).weight = nn.Parameter(torch.ones(1).expand(HUNDRED_GB))
    return layer


@pytest.fixture
def refusal(http):
    def next_job_runs():
        return http.post("/certify", json=NEXT_JOB, headers=WAIT).json()["status"] == "succeeded"

    def refusal(route, status=422, **body):
        assert next_job_runs()  # so that a worker's start is not on the clock
        began = time.monotonic()
        detail = problem(http.post(route, **body), status)
        assert time.monotonic() - began < 20
        assert next_job_runs()
        return detail

    return refusal


MODELS = {
    "a truncated ONNX file": (lambda: DIGITS.read_bytes()[:50_000], "cut short"),
    "a truncated checkpoint": (lambda: saved(nn.Sequential(nn.Linear(2, 2)))[:-200], "cut short"),
    "an empty file": (lambda: b"", "empty"),
    "an image": (lambda: PICTURE, "an image"),
    "inputs": (lambda: npz(x=np.zeros(3)), "NumPy"),
    "NaN in ONNX": (lambda: graphs.dense([([[np.nan, 0], [0, 1]], [0, 0])]), "NaN"),
    "NaN in a Sequential": (lambda: saved(nn.Sequential(nan_layer())), "NaN"),
    "NaN in an export": (lambda: exported(nan_layer(), [2]), "NaN"),
    "a 100 GB tensor": (lambda: uploads.declaring(HUNDRED_GB), "past the limit"),
    "a 100 GB view of one number": (lambda: saved(nn.Sequential(wide_layer())), "past the limit"),
    "too many nodes": (lambda: uploads.chain(20_001), "past the limit of 20,000"),
    "weights that were not sent": (lambda: uploads.with_external_weights()[0], "'weights.bin'"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_bad_model(refusal, kind):
    make, message = MODELS[kind]
    assert message in refusal("/models", files={"file": make()})


def test_a_pickle_that_names_a_function_is_not_run(refusal, tmp_path):
    content = saved(Calls(open, str(tmp_path / "ran"), "w"))
    assert "runs no code" in refusal("/models", files={"file": content})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("location", ["{folder}/weights.bin", "../../../../../../../../{folder}/weights.bin"])
def test_external_data_outside_the_upload_is_not_read(refusal, tmp_path, location):
    content, weights = uploads.with_external_weights(location.format(folder=tmp_path))
    (tmp_path / "weights.bin").write_bytes(weights)
    assert "outside the upload" in refusal("/models", files={"file": content})


INPUTS = {
    "a truncated array": (npy(np.zeros((2, 784)))[:-9], 422, "cut short"),
    "a truncated archive": (npz(x=np.zeros((2, 784)))[:-30], 422, "cut short"),
    "a truncated image": (PICTURE[:-30], 422, "cut short"),
    "a model": (DIGITS.read_bytes(), 422, "is not an .npy"),
    "a pickle": (npy(np.array([print], object)), 422, "type object"),
    "NaN": (npy(np.full((1, 28, 28), np.nan)), 422, "NaN"),
    "a 100 GB array": (npy_header(HUNDRED_GB), 413, "past the limit"),
    "too many inputs": (npy_header((1_000_001, 2)), 413, "past the limit of 1,000,000"),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_bad_file_of_inputs(refusal, kind):
    content, status, message = INPUTS[kind]
    assert message in refusal("/datasets", status, files={"file": content})
    assert message in refusal("/certify", status, files={"model": DIGITS.read_bytes(), "inputs": content})


def test_too_many_files_samples_or_bytes_of_text(refusal):
    assert "16,777,216 bytes" in refusal("/datasets", 413, files={"file": PICTURE}, data={"options": " " * (2**24 + 1)})
    assert "5,000 files" in refusal("/datasets", 413, files=[("file", PICTURE)] * 5001)
    assert "samples" in refusal("/certify", json={**NEXT_JOB, "samples": 10**9 + 1})
