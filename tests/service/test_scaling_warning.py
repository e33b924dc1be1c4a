import numpy as np
import pytest

import noisecert
from tests.support import graphs
from tests.support.input_files import image, npy, npz, read

PIXELS = np.array([[0, 51], [102, 255]], np.uint8)
AS_IN_TRAINING = {"subtract": 0.1307, "divide_by": 0.3081}


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (image(PIXELS), AS_IN_TRAINING, "from -0.1307 to 827.5, because the pixels were divided by divide_by alone"),
        (npy(PIXELS), AS_IN_TRAINING, "not by 255 first"),
        (image(PIXELS), {"subtract": 127.5, "divide_by": 127.5}, "from -127.5 to -125.5, because subtract"),
        (image(PIXELS), {"subtract": 128}, "subtract is applied after"),
        (npy(PIXELS / 255), {"divide_by": 255}, "ran only from 0 to 1"),
        (image(PIXELS), {"divide_by": 1, "subtract": 128}, None),
        (image(PIXELS), {"divide_by": 127.5, "subtract": 1}, None),
        (image(PIXELS // 255), {"divide_by": 255}, None),
        (npy(PIXELS), {"divide_by": 255}, None),
        (npy(PIXELS / 255), AS_IN_TRAINING, None),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_only_a_scaling_that_cannot_be_meant_is_warned_of(content, options, words):
    assert [words in warning for warning in read(content, **options).warnings] == [True] * bool(words)


def test_every_way_in_gets_the_warning(client, tmp_path):
    (model := tmp_path / "m.onnx").write_bytes(graphs.mlp())
    (path := tmp_path / "x.npz").write_bytes(npz(x=np.stack([PIXELS.ravel(), PIXELS.ravel()[::-1]]), y=[0, 1]))
    data = noisecert.load_inputs(path, **AS_IN_TRAINING)
    (warning,) = data.warnings
    assert warning in noisecert.certify(model, data, methods=["ibp"]).subject.warnings
    assert warning in noisecert.train(data, epochs=1, hidden=[2]).notes
    stored = client.upload_inputs(path, **AS_IN_TRAINING)
    assert stored.warnings == [warning]
    for inputs in (stored, data):
        assert warning in client.certify(model, inputs, methods=["ibp"]).subject.warnings


def test_a_stored_table_has_its_range_without_blanks_and_all_its_columns(http):
    table = b"id,a,b,label\n1,-2,,0\n2,3,50,1\n"
    stored = http.post("/datasets", files={"file": ("t.csv", table)}, data={"options": '{"divide_by": 2}'}).json()
    assert (stored["range"], stored["names_in_file"]) == ([-1, 25], ["id", "a", "b", "label"])
