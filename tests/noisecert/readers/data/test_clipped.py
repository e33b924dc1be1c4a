import numpy as np
import pytest

import noisecert
from tests.support import graphs, input_files

MODEL = graphs.dense(graphs.random_layers(np.random.default_rng(0), [4, 3]))
PIXELS = np.array([[0, 90], [200, 255]], np.uint8)


@pytest.mark.parametrize(
    ("options", "clip", "warns"),
    [
        ({}, [0, 255], True),
        ({}, [[0] * 4, [65535] * 4], True),
        ({"divide_by": 500}, [0, 500], True),
        ({}, [0, 1], False),
        ({}, [0, 1e9], False),
        ({"divide_by": 1}, [0, 255], False),
    ],
)
def test_limits_in_the_units_of_raw_pixels_are_warned_of_before_and_after(tmp_path, options, clip, warns):
    (path := tmp_path / "x.png").write_bytes(input_files.image(PIXELS))
    inputs = noisecert.load_inputs(path, **options)
    asked = {"noise": {"clip": clip}, "methods": "ibp", "epsilon": 0.01}
    warnings = noisecert.certify(MODEL, inputs, **asked).subject.warnings
    assert any("may never clip anything" in warning for warning in warnings) == warns
    assert noisecert.plan(MODEL, inputs, **asked).warnings == warnings
