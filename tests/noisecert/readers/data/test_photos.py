import json
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import noisecert
from noisecert.readers.data import images
from tests.support.input_files import image, read, zipped
from tests.support.photos import picture
from tests.support.tabular import SIGNS, labelled

SMALL = image(picture(4, 4))


@pytest.mark.parametrize(
    ("size", "options", "resized", "corner"),
    [  # torchvision 0.29 gives these sizes, and these top left corners of the crop. A negative one is padding.
        ((30, 47), {"resize": 16, "crop": 14}, (16, 25), (1, 6)),
        ((47, 30), {"resize": 16, "crop": 15}, (25, 16), (5, 0)),
        ((30, 50), {"resize": 16, "crop": 13, "interpolation": "bicubic"}, (16, 26), (2, 6)),
        ((9, 9), {"resize": [12, 20], "crop": [7, 17], "interpolation": "nearest"}, (12, 20), (2, 2)),
        ((9, 21), {"crop": 12}, (9, 21), (-1, 4)),
        ((5, 8), {"resize": [6], "crop": [9, 14], "interpolation": "lanczos"}, (6, 9), (-1, -2)),
        ((1, 2000), {"resize": 8, "crop": 8}, (8, 16000), (0, 7996)),
    ],
)
@pytest.mark.parametrize("mode", ["RGB", "L", "P"])
def test_resizing_and_cropping_are_torchvisions(size, options, resized, corner, mode):
    content = image(picture(*size), mode=mode)
    method = Image.Resampling[options.get("interpolation", "bilinear").upper()]
    whole = np.asarray(Image.open(BytesIO(content)).convert("RGB").resize(resized[::-1], method))
    height, width = np.broadcast_to(options["crop"], 2)
    expected = np.pad(whole, [(9, 9), (9, 9), (0, 0)])[9 + corner[0] :, 9 + corner[1] :][:height, :width]
    dataset = read(content, divide_by=1, **options)
    assert dataset.for_model(expected.shape, 2).x[0].tolist() == expected.ravel().tolist()
    assert any("padded with black" in note for note in dataset.notes) == (min(corner) < 0)


def test_a_photo_is_turned_upright_before_it_is_resized():
    exif = Image.Exif()
    exif[274] = 6
    upright = picture(20, 31)
    found = read(image(upright), image(np.rot90(upright).copy(), exif=exif), resize=[8, 12]).x
    assert found[0].tolist() == found[1].tolist()


def test_sixteen_bits_are_kept_through_resizing():
    assert (
        read(image(np.full((6, 9), 40_001, np.uint16)), resize=4, crop=3, divide_by=1).x.ravel().tolist()
        == [40_001] * 9
    )


def test_a_real_folder_is_read_as_torchvisions_loader_reads_it():
    pixels = picture(16, 24)
    photos = {
        "a.jpg": image(pixels, "JPEG", "CMYK"),
        "b.JPG": image(pixels, "MPO", save_all=True, append_images=[Image.fromarray(~pixels)]),
        "c.jpeg": image(pixels, "JPEG", "L"),
        "d.webp": image(pixels, "WEBP"),
        "e.bmp": image(pixels, "BMP"),
    }
    litter = dict.fromkeys([".DS_Store", "Thumbs.db", "notes.txt", "b.AAE", "b.MOV", "@eaDir/b/small.jpg"], b"?")
    dataset = read(zipped(photos | litter), divide_by=1, channels="last")
    assert dataset.files == list(photos)
    assert dataset.x.tolist() == [
        np.asarray(Image.open(BytesIO(each)).convert("RGB")).tolist() for each in photos.values()
    ]
    assert "CMYK" in dataset.notes[0]


def test_a_table_that_begins_like_a_bmp_is_a_table():
    assert read("BMI,age,weight,height\n1,2,3,4\n").columns[0] == "BMI"


@pytest.mark.parametrize(
    ("size", "resize"), [((1, 20_000), 256), ((20_000, 1), 256), ((20_000, 1), [4, 4000]), ((1, 70_000), 1)]
)
def test_a_strip_that_would_swell_is_refused(size, resize):
    with pytest.raises(noisecert.TooLargeError, match="crop it first"):
        read(image(np.zeros(size, np.uint8)), resize=resize, crop=4)


def test_the_pixels_of_all_the_photos_are_counted_before_any_is_decoded(monkeypatch):
    monkeypatch.setattr(images, "MAX_DATASET_PIXELS", 10_000)
    cut_short = image(picture(64, 64), "JPEG")[:-200]
    with pytest.raises(noisecert.TooLargeError, match="together"):
        read(*[cut_short] * 3, resize=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "file1 is 4 high and 6 wide.*options resize and crop"),
        ({"resize": 2}, "once resized, file1 is 2 high and 3 wide"),
        ({"resize": 0}, "resize: must be a whole number"),
        ({"resize": True}, "resize: must be a whole number"),
        ({"crop": 0.875}, "crop: must be a whole number"),
        ({"crop": [3, 4, 4]}, "a height and a width"),
        ({"crop": 60_000}, "past the limit"),
        ({"crop": 2, "interpolation": "bicubic"}, "only with resize"),
        ({"resize": 2, "interpolation": "cubic"}, "'bicubic'"),
    ],
)
def test_bad_sizes_are_refused_with_the_cause(options, message):
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        read(SMALL, image(picture(4, 6)), **options)


@pytest.mark.parametrize(
    ("shape", "advice"),
    [([3, 224, 224], "crop must be 224"), ([32, 32, 3], "resize 32 with crop 32"), ([1, 6, 8], r"resize \[6, 8\]")],
)
def test_images_of_another_size_are_told_the_models(shape, advice):
    with pytest.raises(noisecert.InvalidRequestError, match=advice):
        read(SMALL).for_model(shape, 2)


NAMES = ["crane", "tabby, tabby cat", "Cardigan, Welsh corgi", "crane", "cardigan", "café au lait"]
NUMBERED = {str(number): name for number, name in enumerate(NAMES)}
CLASS_FILES = {
    "lines": "\n".join(NAMES).encode(),
    "Windows": ("\r\n".join(NAMES) + "\r\n\r\n").encode("utf-8-sig"),
    "UTF-16": "\r\n".join(NAMES).encode("utf-16"),
    "numbered lines": "\n".join(f"{number} {name}" for number, name in NUMBERED.items()).encode(),
    "WordNet lines": "\n".join(f"n0000000{number} {name}" for number, name in NUMBERED.items()).encode(),
    "list": json.dumps(NAMES).encode(),
    "by number": json.dumps(dict(reversed(NUMBERED.items()))).encode(),
    "Keras": json.dumps({key: [f"n0000000{key}", name.replace(" ", "_")] for key, name in NUMBERED.items()}).encode(),
    "transformers": json.dumps({"depths": [2], "id2label": NUMBERED, "label2id": {"crane": 3}}).encode(),
    "timm": json.dumps({"num_classes": 6, "label_names": NAMES}).encode(),
}


def folders(*names):
    return zipped({f"{name}/a.png": SMALL for name in names})


@pytest.mark.parametrize("form", CLASS_FILES)
def test_a_file_of_classes_numbers_folders_and_a_tables_labels(form, tmp_path):
    (tmp_path / "classes").write_bytes(CLASS_FILES[form])
    (tmp_path / "photos.zip").write_bytes(folders("Tabby_Cat", "cafe\u0301-au-lait", "welsh corgi"))
    (tmp_path / "table.csv").write_text("a,label\n1,tabby\n2,Welsh corgi\n")
    photos = noisecert.load_inputs(tmp_path / "photos.zip", classes=tmp_path / "classes")
    assert photos.labels.tolist() == [1, 5, 2]
    assert sorted(photos.classes.values()) == list(range(6))
    assert noisecert.load_inputs(tmp_path / "table.csv", classes=str(tmp_path / "classes")).labels.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("names", "classes", "labels"),
    [
        (["espresso", "kitten", "tabby"], {"Tabby": 281, "kitten": 281, "espresso": 967, "dog": 5}, [967, 281, 281]),
        (["cat"], {281: "cat", 5: "dog"}, [281]),
        (["1", "2"], {"1": 0, "2": 1}, [0, 1]),
        (["1", "4"], NAMES, [1, 4]),
        (["cardigan"], NAMES, [4]),
        (["n02123045"], {"0": ["n01440764", "tench"], "1": ["n02123045", "tabby"]}, [1]),
        (["photos"], NAMES, None),
    ],
)
def test_classes_give_folders_their_numbers(names, classes, labels):
    found = read(folders(*names), classes=classes).labels
    assert (found if labels is None else found.tolist()) == labels


@pytest.mark.parametrize(
    ("name", "classes", "message"),
    [
        ("crane", NAMES, r"could be class 0 \(crane\) or 3 \(crane\)"),
        ("Cardigan", NAMES, "could be class 2 .* or 4"),
        ("taby", {"tabby": 281}, "did you mean 'tabby'"),
        ("1", {"tabby": 281, "dog": 1}, "lacks '1'"),
        ("a", {"a": -1}, "from 0"),
        ("a", {"a": 1.5}, "from names to numbers"),
        ("a", {"architecture": "resnet18", "num_classes": 1000}, "must have id2label"),
        ("a", [], "at least one"),
    ],
)
def test_a_doubtful_class_is_refused(name, classes, message):
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        read(folders(name), classes=classes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"cat\n\ndog\n", "line 2 .* is empty"),
        (b"", "holds no text"),
        (b"{0: 'cat'}", "is not JSON"),
        (b"a" * (2**24 + 1), "past the limit"),
    ],
    ids=range(4),
)
def test_a_bad_file_of_classes_is_refused(content, message, tmp_path):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(noisecert.NoisecertError, match=f"classes: .*{message}"):
        noisecert.load_inputs(tmp_path, classes=tmp_path / "classes.txt")


def test_a_damaged_file_of_classes_or_photo_is_read_or_refused(tmp_path):
    random = np.random.default_rng(0)

    def damaged(content):
        changed = np.frombuffer(content, np.uint8).copy()
        changed[random.integers(len(changed), size=2)] = random.choice(list(b'\0\n\xff0129[]{}",:'), 2)
        return changed[: random.choice([len(changed), random.integers(len(changed))])].tobytes()

    photos = [image(picture(6, 9), kind) for kind in ("WEBP", "BMP", "JPEG")]
    outcomes = set()
    for number, content in enumerate([*CLASS_FILES.values()] * 15):
        (tmp_path / "classes.txt").write_bytes(damaged(content) if number % 3 else content)
        (tmp_path / "photo").write_bytes(photos[0] if number % 3 else damaged(photos[number // 3 % 3]))
        try:
            outcomes.add(noisecert.load_inputs(tmp_path, classes=tmp_path / "classes.txt", resize=[4, 4]).x.shape[2:])
        except noisecert.NoisecertError:
            outcomes.add("refused")
    assert outcomes == {(4, 4), "refused"}


@pytest.mark.parametrize(
    ("own", "labels", "classes", "positions"),
    [
        (["ok", "fault"], ["bad"], {"bad": 1}, [1]),
        (["ok", "fault"], ["fault"], {"fault": 0}, None),
        (["ok", "fault"], ["bad"], {"bad": 2}, None),
        ([1, 2], ["low"], {"low": 1}, None),
        ([1, 2], [1], ["low", "high"], None),
    ],
)
def test_numbers_in_classes_may_not_contradict_the_models_own_labels(own, labels, classes, positions):
    data = read(f"a,b,label\n{SIGNS[0][0]},{SIGNS[0][1]},{labels[0]}\n", classes=classes)
    if positions is None:
        with pytest.raises(noisecert.InvalidRequestError, match="the model's own labels are"):
            noisecert.plan(labelled(own), data)
    else:
        assert [row.label for row in noisecert.certify(labelled(own), data, methods="ibp").results] == positions
