import numpy as np
import pytest
from PIL import Image

import noisecert
from noisecert import InvalidRequestError
from noisecert.schemas.open_shape import OpenShape
from tests.support import graphs
from tests.support.signatures import images, of_any_size, run

ASKED = {"methods": "crown", "q": 0.01}


def radii(report):
    return [row.epsilon for row in report.results]


def test_one_loaded_model_serves_inputs_of_each_size():
    model = noisecert.load(content := of_any_size())
    for x in (images(2, 3, 4, 5), images(2, 3, 6, 3)):
        np.testing.assert_allclose(model.values(x), run(content, x=x), atol=1e-6)
        told = noisecert.load(content, input_shape=x.shape[1:])
        assert radii(noisecert.certify(model, x, **ASKED)) == radii(noisecert.certify(told, x, **ASKED))
        assert model.sized_for(x).options == told.options
    with pytest.raises(InvalidRequestError, match=r"open \(\[\?, 3, \?, \?\]\); ask model.sized_for"):
        _ = model.classes


@pytest.mark.parametrize("channels_last", [False, True])
def test_an_image_goes_where_the_model_has_its_channels(tmp_path, channels_last):
    pixels = (255 * images(4, 5, 3)).astype(np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    x = np.float32(pixels if channels_last else pixels.transpose(2, 0, 1))[None] / 255
    content = of_any_size(channels_last)
    np.testing.assert_allclose(
        noisecert.load(content).values(noisecert.load_inputs(path)), run(content, x=x), atol=1e-6
    )


@pytest.mark.parametrize(
    ("axes", "whole", "channels", "expected"),
    [
        ([None, 3, None, None], [3, 4, 5], None, [3, 4, 5]),
        ([None, 1, None, None], [7, 4, 5], None, [1, 4, 5]),
        ([3, None, None], [7, 3, 4, 5], None, [3, 4, 5]),
        ([8, 3, None, None], [7, 3, 4, 5], None, [3, 4, 5]),
        ([None, None, 2], [7, 9, 2], None, [9, 2]),
        ([1, None, 2], [9, 2], None, [9, 2]),
        ([None, None, 1], [9, 1], None, [9, 1]),
        ([None, None, 1], [7, 9], None, [9, 1]),
        ([None], [9], None, [9]),
        ([], [7, 4, 5], None, [4, 5]),
        ([None, 3, None, None], [7, 1, 4, 5], "either", [3, 4, 5]),
        ([None, None, None], [7, 1, 4, 5], "either", [4, 5]),
        ([None] * 4, [7, 4, 5, 3], "last", [4, 5, 3]),
    ],
)
def test_the_size_that_inputs_give(axes, whole, channels, expected):
    assert OpenShape(axes).settle(whole, channels) == expected


@pytest.mark.parametrize(
    ("axes", "inputs", "message"),
    [
        ([None, 3, None, None], ([2, 60], None), "do not fit"),
        ([None, 3, None, None], ([2, 4, 5, 3], None), "do not fit"),
        ([None, 3, None, None], ([0, 3, 4, 5], None), "there are none"),
        ([None] * 4, ([2, 3, 4, 5], "either"), "where the colour channels go"),
    ],
)
def test_inputs_that_give_no_sure_size_are_refused(axes, inputs, message):
    with pytest.raises(InvalidRequestError, match=message):
        OpenShape(axes).settle(*inputs)


def test_a_column_of_labels_is_not_taken_for_a_step_of_a_series(tmp_path):
    (path := tmp_path / "x.csv").write_text("t0,t1,t2,Target\n1,2,3,0\n")
    with pytest.raises(InvalidRequestError, match="would take Target for features"):
        noisecert.certify(graphs.mlp(shape="N,T"), noisecert.load_inputs(path))


def test_a_series_whose_steps_come_first_takes_its_length_from_the_option():
    content = graphs.graph(
        "(float[T,1,2] x) => (float[1,3] y)", "m = ReduceMean<axes=[0], keepdims=0>(x); y = MatMul(m, w)", w=(2, 3)
    )
    x = images(2, 5, 1, 2)
    expected = np.concatenate([run(content, x=each) for each in x])
    np.testing.assert_allclose(noisecert.load(content, input_shape=[5, 1, 2]).values(x), expected, atol=1e-6)
