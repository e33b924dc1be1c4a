import gzip
import hashlib
import pickle
import tarfile
import tracemalloc
from io import BytesIO

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import noisecert
from noisecert import ModelRefusedError, TooLargeError
from noisecert.client.files import model_parts
from noisecert.model import Model
from noisecert.schemas.model import ModelOptions
from tests.support.graphs import MLP_INPUTS, edited, mlp, radii, run, with_external_weights
from tests.support.torch_files import saved, zipped


def written(save):
    save(file := BytesIO())
    return file.getvalue()


def field(number, *parts):
    """A string or a message, as protobuf writes it."""
    body = b"".join(parts)
    length = [len(body)] if len(body) < 128 else [len(body) % 128 + 128, len(body) // 128]
    return bytes([8 * number + 2, *length]) + body


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))


GRAPH = field(1, field(1, b"input"), field(2, b"Placeholder"), field(5, bytes(200)))
SAVED_MODEL = b"\x08\x01" + field(2, field(1, field(4, b"serve")), field(2, GRAPH))
OTHERS = [
    (b"", "empty"),
    (written(lambda file: np.save(file, np.zeros(3))), "a NumPy array. Send it as the inputs"),
    (written(lambda file: np.savez(file, np.zeros(3))), "NumPy arrays. Send it as the inputs"),
    (GRAPH, "frozen graph.*tf2onnx.convert --graphdef"),
    (SAVED_MODEL, "SavedModel.*tf2onnx.convert --saved-model"),
    (zipped({"m/saved_model.pb": SAVED_MODEL}), "SavedModel"),
    (b"\x89HDF\r\n\x1a\n" + bytes(50), "Keras.*model.export"),
    (zipped({"config.json": b"{}", "model.weights.h5": b""}), "Keras.*model.export"),
    (b"\x08\0\0\0TFL3" + bytes(50), "Lite.*--tflite"),
    (b"\x14\0\0\0ORTM" + bytes(50), r"\.ort"),
    *((pickle.dumps(LogisticRegression(), protocol), "pickle.*skl2onnx") for protocol in (0, 2, 5)),
    *(
        (written(lambda file, how=how: joblib.dump(LogisticRegression(), file, how)), "skl2onnx")
        for how in (0, 3, "gzip", "bz2", "xz", "lzma")
    ),
    (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    (b"\n\n\n\n<!DOCTYPE html>\n<html>", "web page.*raw or download link"),
    (b'{"learner": {}}', "JSON"),
    (b"a,b\n1,2\n", "text"),
    (b"1,2,3,4\n5,6,7,8\n", "text"),
    (zipped({"model.onnx": b""}), "Unpack it"),
    (written(tar), "tar archive. Unpack it"),
    (gzip.compress(gzip.compress(mlp())), "gzip inside a gzip"),
]


@pytest.mark.parametrize(("content", "message"), OTHERS, ids=lambda value: value if isinstance(value, str) else "")
def test_another_kind_of_file_is_named_and_not_called_damaged(content, message):
    with pytest.raises(ModelRefusedError, match=f"it seems to be .*{message}") as refusal:
        noisecert.load(content)
    assert not any(words in str(refusal.value) for words in ("damaged", "cut short"))


def test_a_saved_tensor_is_no_model():
    with pytest.raises(ModelRefusedError, match=r"neither a state_dict nor an nn\.Sequential"):
        noisecert.load(saved([1.0]))


@pytest.mark.parametrize("read", [noisecert.load, lambda path: model_parts(path, None)])
def test_a_saved_models_folder_is_named(read, tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(SAVED_MODEL)
    with pytest.raises(ModelRefusedError, match=r"SavedModel.*--saved-model"):
        read(tmp_path)


@pytest.mark.parametrize("producer", ["ORTModule", "TFL3", "tf2onnx"])
def test_an_onnx_file_is_not_taken_for_another_kind(producer):
    assert noisecert.load(edited(mlp(), lambda model: setattr(model, "producer_name", producer))).classes == 3


def test_a_gzipped_model_is_the_model():
    model = noisecert.load(packed := gzip.compress(mlp()))
    np.testing.assert_allclose(model.values(MLP_INPUTS), run(mlp(), MLP_INPUTS), rtol=1e-6)
    assert (radii(packed), model.description.sha256) == (radii(mlp()), hashlib.sha256(packed).hexdigest())


def test_a_gzipped_model_finds_its_weights_beside_it(tmp_path):
    content, weights = with_external_weights(mlp(), "m.onnx.data")
    (tmp_path / "m.onnx.data").write_bytes(weights)
    (path := tmp_path / "m.onnx.gz").write_bytes(gzip.compress(content))
    assert radii(path) == radii(mlp())
    assert [file.name for _, file in model_parts(path, None)] == ["m.onnx.gz", "m.onnx.data"]


def test_a_damaged_gzip_is_called_that():
    packed = gzip.compress(mlp())
    for content in (packed[:-9], packed[:40] + bytes(8) + packed[48:], packed + b"more"):
        with pytest.raises(ModelRefusedError, match="gzip that is damaged"):
            noisecert.load(content)


def test_a_gzip_that_swells_is_refused_without_being_held():
    gigabyte = gzip.compress(bytes(2**22)) * 2**8
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="unpacks to more than the limit of 33,554,432"):
            Model(gigabyte, ModelOptions(), most_bytes=2**25)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
