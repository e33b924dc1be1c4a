import re
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import noisecert
from tests.support.input_files import image, read, zipped

COLOUR = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
GREY = COLOUR[..., 0].copy()
PNG = image(GREY)


def raw_png(width, height, depth, colour_type, rows):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    return PNG[:8] + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def turned(pixels, kind):
    exif = Image.Exif()
    exif[274] = 6
    return image(np.rot90(pixels).copy(), kind, exif=exif)


@pytest.mark.parametrize(
    "content",
    [
        *(image(GREY, mode=mode) for mode in ("L", "LA", "P", "RGB", "RGBA")),
        image(GREY * np.uint16(257)),
        turned(GREY, "PNG"),
        image(GREY, "BMP"),
        image(GREY, "WEBP", lossless=True),
    ],
    ids=["L", "LA", "P", "RGB", "RGBA", "16 bits", "turned", "BMP", "WebP"],
)
@pytest.mark.parametrize("shape", [[4, 5], [1, 4, 5], [4, 5, 1], [20]])
def test_one_grey_picture_however_it_was_saved(content, shape):
    assert read(content).for_model(shape, 2).x.tolist() == [(GREY / 255).ravel().tolist()]


def test_a_jpeg_is_turned_upright():
    ramp = np.add.outer(np.arange(16) * 12, np.arange(24) * 2).astype(np.uint8)
    dataset = read(turned(ramp, "JPEG"), divide_by=1)
    assert dataset.x[0, 0] == pytest.approx(ramp, abs=4)
    assert "EXIF" in dataset.notes[0]


def test_one_bit_is_black_or_white():
    assert read(image(GREY > 99)).x[0, 0].tolist() == (GREY > 99).tolist()


@pytest.mark.parametrize(
    ("shape", "channels", "axes"),
    [
        ([3, 4, 5], None, (2, 0, 1)),
        ([4, 5, 3], None, (0, 1, 2)),
        ([4, 5, 3], "last", (0, 1, 2)),
        ([60], "first", (2, 0, 1)),
        ([60], "last", (0, 1, 2)),
    ],
)
def test_channels_go_where_the_model_has_them(shape, channels, axes):
    dataset = read(image(COLOUR), channels=channels, subtract=[1, 2, 3]).for_model(shape, 2)
    assert dataset.x[0].tolist() == (COLOUR / 255 - [1, 2, 3]).transpose(axes).ravel().tolist()


def test_grey_among_colour_or_for_a_colour_model_is_copied():
    expected = np.repeat(GREY / 255, 3).tolist()
    assert read(PNG, image(COLOUR)).for_model([4, 5, 3], 2).x[0].tolist() == expected
    assert read(PNG, PNG, PNG).for_model([4, 5, 3], 2).x.tolist() == [expected] * 3


@pytest.mark.parametrize(
    ("pixels", "shape", "message"),
    [
        (COLOUR, [60], "the input option channels"),
        (COLOUR[:3, :3], [3, 3, 3], "the input option channels"),
        (COLOUR, [1, 4, 5], "in colour, 4 high and 5 wide"),
        (GREY, [5, 4], "grey, 4 high and 5 wide"),
    ],
)
def test_images_that_do_not_plainly_fit_are_refused(pixels, shape, message):
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        read(image(pixels)).for_model(shape, 2)


REFUSED = {
    "is 3 high and 5 wide": [PNG, image(GREY[:3])],
    "with 16 bits": [PNG, image(GREY.astype(np.uint16))],
    "transparent": [image(np.dstack([COLOUR, GREY]))],
    "has transparent": [image(GREY, mode="P", transparency=int(GREY[0, 0]))],
    "transparent pixels": [image(GREY.astype(np.uint16), transparency=int(GREY[0, 0]))],
    "several channels of 16 bits": [raw_png(1, 1, 16, 2, bytes(7))],
    "channels of 16 bits": [raw_png(1, 1, 16, 4, bytes(5))],
    "animated": [image(GREY, save_all=True, append_images=[Image.fromarray(~GREY)])],
    "cut short": [PNG[:-25]],
    "or cut short": [image(COLOUR, "JPEG")[:-20]],
    "damaged": [PNG[:50] + bytes([PNG[50] ^ 1]) + PNG[51:]],
    "is animated": [image(GREY, "WEBP", save_all=True, append_images=[Image.fromarray(~GREY)])],
    "file1 is not a PNG, JPEG, WebP or BMP": [PNG, image(GREY, "TIFF")],
    "b.gif is not a PNG": [zipped({"a.png": PNG, "b.gif": image(GREY, "GIF")})],
    "not side by side": [zipped({"train/cat/a.png": PNG, "test/cat/a.png": PNG})],
    "side by side": [zipped({"a.png": PNG, "cat/a.png": PNG})],
    "some classes are numbers": [zipped({"0/a.png": PNG, "other/a.png": PNG})],
    "holds no images": [zipped({"inputs.csv": "1,2"})],
    "is no workbook file": [zipped({"xl/workbook.xml": ""})],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_image_is_refused_with_the_cause(message):
    with pytest.raises(noisecert.InvalidRequestError, match=re.escape(message)):
        read(*REFUSED[message])


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_an_image_bomb_is_refused_unopened(side):
    with pytest.raises(noisecert.TooLargeError, match="pixels"):
        read(raw_png(side, side, 8, 0, b""))


def test_many_large_images_are_refused_unopened():
    with pytest.raises(noisecert.TooLargeError, match="as uint8"):
        read(*[raw_png(8000, 8000, 8, 0, b"")] * 300)


def test_a_zip_and_a_folder_give_classes_and_skip_litter(tmp_path):
    members = {f"pets/{name}.png": image(GREY * 0 + n) for n, name in enumerate(["dog/1", "cat/10", "cat/2"])}
    members |= dict.fromkeys(["__MACOSX/pets/cat/._2.png", "pets/.DS_Store", "pets/dog/Thumbs.db", "README.md"], b"?")
    for name, content in members.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for dataset in (read(zipped(members), divide_by=1), noisecert.load_inputs(tmp_path, divide_by=1)):
        assert dataset.files == ["pets/cat/2.png", "pets/cat/10.png", "pets/dog/1.png"]
        assert (dataset.x[:, 0, 0, 0].tolist(), dataset.labels.tolist()) == ([2, 1, 0], [0, 0, 1])
        assert dataset.classes == {"cat": 0, "dog": 1}
        assert "README.md" in dataset.notes[0]


@pytest.mark.parametrize(
    ("names", "classes", "labels"),
    [
        (["2/a.png", "10/a.png"], None, [2, 10]),
        (["7/a.png"], None, [7]),
        (["a\\a.png", "b\\a.png"], None, [0, 1]),
        (["a/a.png", "b/", "c/a.png"], None, [0, 2]),
        (["cat/a.png", "dog/a.png"], ["dog", "emu", "cat"], [2, 0]),
        (["cafe\u0301/a.png"], ["bar", "caf\u00e9"], [1]),
        (["images/a.png", "images/b.png"], None, None),
        (["a.png"], None, None),
    ],
)
def test_folders_become_labels(names, classes, labels):
    found = read(zipped(dict.fromkeys(names, PNG)), classes=classes).labels
    assert (found if labels is None else found.tolist()) == labels


def test_sorted_names_are_trusted_only_if_all_the_classes_are_there():
    with pytest.raises(noisecert.InvalidRequestError, match=r"2 classes \(cat, dog\) and the model has 10"):
        read(zipped({"cat/a.png": PNG, "dog/a.png": PNG})).for_model([4, 5], 10)
