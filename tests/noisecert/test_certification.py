import re
import subprocess
import sys

import numpy as np
import pytest
import torch

import noisecert
from tests.support.files import DIGITS


@pytest.fixture(scope="module")
def model():
    return noisecert.load(DIGITS)


def test_importing_the_package_leaves_torch_alone():
    subprocess.run([sys.executable, "-c", "import noisecert, sys; assert 'torch' not in sys.modules"], check=True)


def test_every_public_name_resolves():
    assert [name for name in noisecert.__all__ if getattr(noisecert, name, None) is None] == []


def test_rows_go_by_input_then_method_then_question(model, digits):
    rows = noisecert.certify(model, digits[0][:2], methods=["i-proven", "crown"], q=[0.1, 0.01]).results
    cells = [("i-proven", 0.1), ("i-proven", 0.01), ("crown", 0)]
    assert [(row.input, row.method, row.q) for row in rows] == [(n, *cell) for n in (0, 1) for cell in cells]


def test_arrays_tensors_and_lists_give_the_same_report(model, digits):
    x = digits[0][:2]
    forms = [x, torch.tensor(x, requires_grad=True), x.tolist(), x.reshape(2, -1), x[:, None]]
    reports = [noisecert.certify(model, form, methods="crown") for form in forms]
    assert len({(report.results[1].epsilon, report.provenance.inputs_sha256) for report in reports}) == 1


def test_a_misclassified_input_counts_against_the_share(model, digits):
    x = digits[0][:4]
    labels = (model.predict(x) + np.array([0, 1, 0, 0])) % 10
    report = noisecert.certify(model, x, labels=labels, methods="i-proven")
    assert [row.status for row in report.results] == ["certified", "misclassified", "certified", "certified"]
    assert report.summary[0].certified_share == 0.75
    assert report.summary[0].mean_radius == pytest.approx(np.mean([report.results[n].epsilon for n in (0, 2, 3)]))


def test_the_callers_precision_settings_neither_matter_nor_change(model, digits):
    plain = noisecert.certify(model, digits[0][0], methods="crown").results[0].epsilon
    with torch.autocast("cpu", dtype=torch.bfloat16):
        assert noisecert.certify(model, digits[0][0], methods="crown").results[0].epsilon == plain
        assert torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q": 0}, "strictly between 0 and 1"),
        ({"q": [0.1, 1]}, "q[1]"),
        ({"q": float("nan")}, "finite"),
        ({"epsilon": -1}, "must be positive"),
        ({"epsilom": 1}, "did you mean 'epsilon'?"),
        ({"methods": ["iproven"]}, "did you mean 'i-proven'?"),
        ({"noise": {"scale": [1, 2]}}, "does not fit"),
        ({"noise": {"scale": -1}}, "negative"),
        ({"labels": [10]}, "classes are 0 to 9"),
        ({"labels": [1, 2]}, "2 for 1 inputs"),
        ({"device": "tpu"}, "not one of"),
        ({"inputs": np.zeros((1, 27, 28))}, "shape [28, 28] (or flat, 784 numbers), but these have shape [27, 28]"),
        ({"inputs": np.full((1, 784), np.nan)}, "input 0 holds NaN at feature 0"),
        ({"inputs": [[1], [1, 2]]}, "differ in length"),
        ({"inputs": [["1"] * 784]}, "numbers only"),
        ({"inputs": []}, "there are none"),
    ],
)
def test_a_bad_argument_is_named(model, arguments, message):
    with pytest.raises(noisecert.InvalidRequestError, match=re.escape(message)):
        noisecert.certify(model, **{"inputs": np.zeros((1, 784)), **arguments})


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_never_replaced_silently(model, digits):
    with pytest.raises(noisecert.UnavailableError, match="0 CUDA devices"):
        noisecert.certify(model, digits[0][0], device="cuda")
