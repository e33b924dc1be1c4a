import random
import re
import struct

import numpy as np
import pytest

import noisecert
from noisecert.schemas.inputs import check_inputs
from tests.support import input_files
from tests.support.files import DIGITS
from tests.support.input_files import csv, image, npy, npy_header, npz, read, zipped

X = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)


@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X, float)])
def test_arrays_are_read_in_row_order_and_scaled(array):
    for content in (npy(array), npz(images=array), npz(X=array, other=[1])):
        assert (
            read(content, divide_by=2, subtract=1).for_model([12], 2).x.tolist() == (X / 2 - 1).reshape(2, 12).tolist()
        )


@pytest.mark.parametrize("content", [npy(np.array([[0, 7, 255]], np.uint8)), b"0,7,255\n"])
def test_raw_pixels_are_kept_and_pointed_out_until_divide_by_is_set(content):
    raw = read(content)
    assert (raw.x.tolist(), "divide_by" in raw.notes[-1]) == ([[0, 7, 255]], True)
    assert read(content, divide_by=1).notes == read(content, divide_by=255).notes == raw.notes[:-1]


@pytest.mark.parametrize("kind", ["npz", "csv", "zip"])
def test_labels_in_a_file_give_certified_accuracy(tmp_path, digits, kind):
    content, options = input_files.labelled_files(digits)[kind]
    (tmp_path / "inputs").write_bytes(content)
    x, y = input_files.labelled_digits(digits)
    report = noisecert.certify(DIGITS, noisecert.load_inputs(tmp_path / "inputs", **options), methods="crown")
    plain = noisecert.certify(DIGITS, x / 255, labels=y, methods="crown")
    report.summary[0].weakest.name = None  # an array has no names
    assert (report.summary, report.provenance) == (plain.summary, plain.provenance)
    assert report.summary[0].certified_share == 0.75


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (npy(np.array([print], object)), {}, "type object"),
        (npy(X)[:-1], {}, "cut short"),
        (npy(X * np.nan), {}, "NaN"),
        (npy(X), {"labels": 0}, "do not apply"),
        (npy(X), {"channels": "last"}, "channels does not apply"),
        (npz(a=X, b=X), {}, "set the option inputs to one of a, b"),
        (npz(x=X, y=[1]), {}, "2 inputs need one class number each"),
        (npz(x=X), {"labels": "z"}, "no array 'z'"),
        (npy(X), {"resize": 2}, "resize does not apply"),
        (b"%PDF-1.7\n\xe2\xe3", {}, "holds no rows of numbers; send a table"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_the_cause(content, options, message):
    with pytest.raises(noisecert.InvalidRequestError, match=re.escape(message)):
        read(content, **options)


def test_a_shape_that_does_not_fit_is_answered_with_the_columns():
    with pytest.raises(noisecert.InvalidRequestError, match=r"shape \[2\].* the columns a, b, target"):
        read("a,b,target\n1,2,0").for_model([2], 2)
    with pytest.raises(noisecert.InvalidRequestError, match=r"shape \[2\].* no header.* the option labels"):
        read("1,2,0").for_model([2], 2)


def zip_that_declares(size):
    content = bytearray(zipped({f"{number}.png": b"" for number in range(8)}))
    for found in re.finditer(b"PK\x01\x02", bytes(content)):
        struct.pack_into("<I", content, found.start() + 24, size // 8)
    return bytes(content)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: npy_header((25_000, 10**6)), "as float32"),
        (lambda: zipped({"x.npy": npy_header((25_000, 10**6))}), "as float32"),
        (lambda: npy_header((10**6 + 1, 1)), "1,000,001 inputs"),
        (lambda: zip_that_declares(2**34 + 8), "unpacks to 17,179,869,192 bytes"),
        (lambda: b"1," * (2**24 + 1), "has a line past the limit"),
    ],
)
def test_a_size_past_the_limits_is_refused(make, message):
    with pytest.raises(noisecert.TooLargeError, match=message):
        read(make())


def mutated(content, generator):
    result = bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 5])):
        at = generator.randrange(len(result) + 1)
        piece = generator.choice(
            [generator.randbytes(1), b"\xff" * 4, bytes(4), bytes([generator.choice(b',;."\n-9 ')])]
        )
        end = generator.choice([at, at + len(piece), at + len(piece), at + len(piece), at + 9, len(result)])
        result[at:end] = piece
    return bytes(result)


COLOUR = np.dstack([X[0], X[1], X[0]])
EXIF = b"Exif\0\0MM\0*\0\0\0\x08\0\x02\x01\x12\0\x03\0\0\0\x01\0\x03\0\0\x01\x28\0\x03\0\0\0\x01\0\x02\0\0\0\0\0\0"
SEEDS = {
    "npy": npy(X),
    "npz": npz(x=X, y=[0, 1]),
    "csv": csv(X / 4, [0, 1]),
    "semicolons": b'Title\n;a;b;label\n0;1,5;"2";cat\n1;1.234,5;-3;dog\n',
    "png": image(COLOUR, mode="P", exif=EXIF),
    "jpeg": image(COLOUR, "JPEG", exif=EXIF),
    "zip": zipped({"a/1.png": image(X[0]), "b/1.png": image(X[1])}),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", SEEDS)
def test_a_mutated_file_ends_in_a_result_or_a_refusal(kind):
    generator, rounds, refusals = random.Random(kind), 600, 0
    clean = read(SEEDS[kind])
    for _ in range(rounds):
        try:
            dataset = read(mutated(SEEDS[kind], generator))
            x = check_inputs(dataset.x, dataset.inputs.input_shape)  # Words and blanks are refused only by a use.
        except noisecert.NoisecertError:
            refusals += 1
            continue
        assert np.isfinite(x).all()
        assert dataset.labels is None or len(dataset.labels) == len(dataset.x)
        if kind == "png":  # it has checksums
            assert dataset.x.tolist() == clean.x.tolist()
    assert 0 < refusals < rounds
