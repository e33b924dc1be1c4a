"""Names a file that was sent as a model but is none that noisecert reads, with the way to convert or mend it."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple


class OtherFile(NamedTuple):
    what: str
    way_out: str


_TF2ONNX = "Convert it with: python -m tf2onnx.convert {} --output model.onnx"
_FROM_KERAS = 'Load it in Keras, and call model.export("model.onnx", format="onnx").'
_FROM_SCIKIT = "Convert a scikit-learn model with skl2onnx.to_onnx(model, X[:1]), and save PyTorch's with torch.save."
_IS_DATA = "Send it as the inputs."
_UNPACK = "Unpack it."
SAVED_MODEL = OtherFile("a TensorFlow SavedModel", _TF2ONNX.format("--saved-model FOLDER"))
SAVED_MODEL_NAME = "saved_model.pb"

_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"  # Protobuf writes a field's length so.
_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
# The first pattern that matches a file's start names it.
_BY_START = {
    rb"\Z": OtherFile("empty", "Send it again."),
    rb"version https://git-lfs": OtherFile("a Git LFS pointer", "Fetch the model with git lfs pull."),
    # A graph starts with its first node's name and operator.
    rb"\n" + _LENGTH + rb"\n" + _LENGTH + rb"[!-~]+\x12[\x01-\x7f][A-Z_]": OtherFile(
        "a TensorFlow frozen graph", _TF2ONNX.format("--graphdef model.pb --inputs INPUT:0 --outputs OUTPUT:0")
    ),
    # The version 1 is followed by a nested message, where an ONNX file has its producer's name.
    rb"\x08\x01\x12" + _LENGTH + rb"[\n\x12]": SAVED_MODEL,
    rb"\x89HDF": OtherFile("an HDF5 file, as Keras saves", _FROM_KERAS),
    rb"..\0\0TFL3": OtherFile("a TensorFlow Lite model", _TF2ONNX.format("--tflite model.tflite")),
    rb"..\0\0ORTM": OtherFile("in onnxruntime's own .ort format", "Send the ONNX file that it was made from."),
    rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n[pq(]": OtherFile("a plain pickle, which could run code", _FROM_SCIKIT),
    rb"\x78[\x01\x5e\x9c\xda]": OtherFile("a pickle that joblib compressed, which could run code", _FROM_SCIKIT),
    rb"BZh[1-9]|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18|\x28\xb5\x2f\xfd|7z\xbc\xaf": OtherFile(
        "compressed by something other than gzip", f"Unpack it, unless joblib saved it. {_FROM_SCIKIT}"
    ),
    rb"\x1f\x8b": OtherFile("a gzip inside a gzip", _UNPACK),
    rb".{257}ustar[\0 ]": OtherFile("a tar archive", _UNPACK),
    rb"\x93NUMPY": OtherFile("a NumPy array", _IS_DATA),
    rb"\x89PNG|\xff\xd8\xff|GIF8": OtherFile("an image", _IS_DATA),
    _TEXT + rb"<(?i:!doctype|!--|html|head|body|meta|script|\?xml)": OtherFile(
        "a web page", "Download the model itself, from the page's raw or download link."
    ),
    _TEXT + rb'\{\s*"': OtherFile(
        "JSON", "If it is an XGBoost model, convert it with onnxmltools. If it is a config, send the model beside it."
    ),
    rb"[\t\n\r -~\x80-\xff]+\Z": OtherFile("text", "If it is a table, send it as the inputs."),
}
_BY_MEMBER = {
    "model.weights.h5": OtherFile("a Keras model", _FROM_KERAS),
    SAVED_MODEL_NAME: SAVED_MODEL,
    "schema.json": OtherFile("a model that skops saved", _FROM_SCIKIT),
}
_SNIFFED_BYTES = 512


def other_file(content: bytes) -> OtherFile | None:
    start = content[:_SNIFFED_BYTES]
    return next((other for pattern, other in _BY_START.items() if re.match(pattern, start, re.DOTALL)), None)


def other_zip(paths: list[str]) -> OtherFile:
    names = {PurePosixPath(path).name for path in paths}
    for name, other in _BY_MEMBER.items():
        if name in names:
            return other
    if any(name.endswith(".npy") for name in names):
        return OtherFile("an archive of NumPy arrays", _IS_DATA)
    return OtherFile("a zip of other files", _UNPACK)
