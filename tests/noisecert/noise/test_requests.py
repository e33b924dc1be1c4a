"""How a request states its noise, and what it is told when that cannot be."""

import numpy as np
import pandas as pd
import pytest

import noisecert
from noisecert.schemas.correlations import blur_deviations
from tests.support import graphs

MODEL = graphs.dense([([[0, 0, 0], [1, -2, 0.5]], [4, 0])])
TABLE = pd.DataFrame([[1.0, 2.0, 3.0], [2.0, 1.0, 0.5]], columns=["flow", "Heat", "speed"])
PAIRS = [[1, 0, 0.5], [0, 1, 0], [0.5, 0, 1]]


def rows(inputs=TABLE, methods=("sharp", "monte-carlo"), **noise):
    found = noisecert.certify(MODEL, inputs, noise={"distribution": "gaussian", **noise}, methods=methods, samples=999)
    return [(row.status, row.epsilon) for row in found.results]


@pytest.mark.parametrize(
    ("named", "listed"),
    [
        ({"scale": {"speed": 3, " heat": 2}}, {"scale": [0, 2, 3]}),
        ({"scale": pd.Series({"speed": 3, "flow": 2})}, {"scale": [2, 0, 3]}),
        (
            {"relative": {"flow": 0.1}, "shot": {"Heat": 0.2}},
            {"scale": 0, "relative": [0.1, 0, 0], "shot": [0, 0.2, 0]},
        ),
        ({"correlation": {"speed": {"flow": 0.5}}}, {"correlation": PAIRS}),
        ({"correlation": pd.DataFrame(PAIRS, TABLE.columns, TABLE.columns).iloc[[1, 0, 2]]}, {"correlation": PAIRS}),
        ({"clip": [{"Heat": 0.9}, 4]}, {"clip": [[-1e30, 0.9, -1e30], 4]}),
        ({"dropout": {"rate": {"flow": 0.1}}}, {"dropout": {"rate": [0.1, 0, 0]}}),
        ({"quantize": {"Heat": 0.5}}, {"quantize": [0, 0.5, 0]}),
    ],
)
def test_column_names_give_the_rows_of_a_list(named, listed):
    assert rows(**named) == rows(**listed) != rows()


def test_each_input_has_its_own_relative_sizes():
    together = rows(relative=0.1, scale=0.05, methods="sharp")
    alone = [rows([x], scale=np.hypot(0.05, 0.1 * x), methods="sharp")[0] for x in TABLE.to_numpy()]
    assert together == alone


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        ({"scale": {"hat": 1}}, "noise.scale: there is no column 'hat'; did you mean 'Heat'"),
        ({"scale": {"heat": 1, "Heat": 2}}, "are the same column"),
        ({"scale": {"flow": [1, 2]}}, "one number for each column"),
        ({"relative": -0.1}, "noise.relative: must not be negative"),
        ({"relative": 1e30}, "size is past the limit"),
        (
            {"correlation": [[1, 0.5, 0], [0.4, 1, 0], [0, 0, 1]]},
            "not symmetric: features 0 and 1 have both 0.5 and 0.4",
        ),
        ({"correlation": {"flow": {"Heat": 0.5}, "Heat": {"flow": 0.4}}}, "not symmetric"),
        ({"correlation": [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]}, "not positive semidefinite.*-0.8"),
        ({"correlation": -0.6}, "not positive semidefinite; 3 features allow -0.5"),
        ({"correlation": 4 * np.eye(3)}, "for a covariance"),
        ({"correlation": 0.25 * np.eye(3)}, "diagonal must be 1"),
        ({"correlation": np.eye(2)}, "the input has 3 features"),
        ({"correlation": {"flow": 0.5}}, "must have the form"),
        ({"correlation": 0.5, "blur": 1}, "either blur or correlation"),
        ({"distribution": "uniform", "correlation": 0.5}, "gaussian or student-t, not to uniform"),
        ({"distribution": "student-t", "df": 3, "blur": 1}, "blur applies to the distribution gaussian"),
        ({"distribution": "student-t"}, "student-t needs df"),
        ({"df": 3}, "df applies to the distribution student-t"),
        ({"blur": 1, "blur_shape": [2, 2]}, "does not hold the input's 3 values"),
        ({"blur": -1}, "from 0 to 256"),
        ({"dropout": {"rate": 2}}, "must be at most 1"),
        ({"dropout": {"rate": 0.1, "value": []}}, "noise.dropout.value"),
    ],
)
def test_bad_noise_is_refused_with_its_cause(noise, cause):
    with pytest.raises(noisecert.InvalidRequestError, match=cause):
        rows(**noise)


def test_names_need_named_columns():
    with pytest.raises(noisecert.InvalidRequestError, match="neither the inputs nor the model have column names"):
        rows(TABLE.to_numpy(), scale={"flow": 1})


@pytest.mark.parametrize(
    ("shape", "deviations"),
    [([3, 32, 32], [0, 2, 2]), ([32, 32, 3], [2, 2, 0]), ([1, 28, 28], [0, 2, 2]), ([200, 3], [2, 0]), ([50], [2])],
)
def test_blur_leaves_the_channels_alone(shape, deviations):
    assert blur_deviations(2.0, None, shape) == deviations


@pytest.mark.parametrize("shape", [[784], [3072, 1], [16, 8, 8], [3, 3]])
def test_blur_is_refused_where_the_axes_are_in_doubt(shape):
    with pytest.raises(noisecert.InvalidRequestError, match=r"noise\.blur"):
        blur_deviations(2.0, None, shape)


@pytest.mark.parametrize("noise", [{"relative": 0.1}, {"dropout": {"rate": 0.1}}, {"scale": {"flow": 1}}])
def test_training_refuses_noise_that_it_would_ignore(noise):
    with pytest.raises(noisecert.InvalidRequestError, match="training takes"):
        noisecert.TrainOptions.parse({"architecture": "mlp", "epsilon": 0.1, "noise": noise})


def test_plain_noise_is_recorded_as_the_released_client_knows_it():
    assert noisecert.Noise().model_dump() == {"distribution": "uniform", "scale": 1.0, "clip": None}


def test_a_column_is_found_however_its_accents_are_encoded():
    noise = noisecert.Noise.parse({"scale": {"H\u00f6he": 2}})
    assert noise.by_position(["Breite", "Ho\u0308he"]).scale == [0, 2]
