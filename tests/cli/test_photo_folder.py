"""JPEGs of mixed sizes, in folders for 3 of a model's 1,000 classes, here and on a server."""

import json

import httpx
import numpy as np
import pytest
from PIL import Image

import noisecert
from tests.support import graphs
from tests.support.input_files import image, zipped
from tests.support.photos import picture

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
MODEL = graphs.graph(
    "(float[N,3,4,4] x) => (float[N,1000] y)",
    "f = Flatten(x) y = MatMul(f, w)",
    w=np.random.default_rng(0).normal(size=(48, 1000)).astype(np.float32),
)
FRAMING = ["--resize=6", "--crop=4", "--interpolation=bicubic"]
QUESTION = ["--normalize=imagenet", "--method=crown", "--epsilon=1/255000"]


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    """Gives the folder, and the class that onnxruntime gives each photo after the model's own preprocessing."""
    root = tmp_path_factory.mktemp("photos")
    (root / "net.onnx").write_bytes(MODEL)
    names = [f"thing {number}" for number in range(1000)]
    classes = {}
    for name, size, resized, (top, left) in [
        ("espresso", (12, 18), (9, 6), (1, 2)),
        ("moped", (20, 10), (6, 12), (4, 1)),
        ("tabby", (7, 7), (6, 6), (1, 1)),
    ]:
        (path := root / "photos" / name / "1.jpg").parent.mkdir(parents=True)
        path.write_bytes(image(picture(*size), "JPEG"))
        with Image.open(path) as photo:
            pixels = np.asarray(photo.resize(resized, Image.Resampling.BICUBIC))[top : top + 4, left : left + 4]
        classes[name] = int(graphs.run(MODEL, ((pixels / 255 - MEAN) / STD).transpose(2, 0, 1)[None]).argmax())
        names[classes[name]] = f"{name}, other {name}"
    (root / "classes.txt").write_text("\n".join(names))
    (root / "shifted.txt").write_text("\n".join(["background", *names]))
    return root, classes


def certify(run, root, *flags):
    return run("certify", root / "net.onnx", root / "photos", *QUESTION, *flags)


@pytest.mark.parametrize("form", ["file", "pairs", "JSON"])
def test_one_command_gives_a_verdict_with_the_models_own_classes(run, material, form):
    root, classes = material
    pairs = ",".join(f"{name}={number}" for name, number in classes.items())
    given = {"file": root / "classes.txt", "pairs": pairs, "JSON": json.dumps(classes)}[form]
    status, out, _ = certify(run, root, *FRAMING, "--classes", given, "--require=1")
    assert status == 0
    assert all(f"{number} ({name}) crown" in " ".join(out.split()) for name, number in classes.items())
    assert "Warning" not in out


def test_a_size_in_grey_levels_is_shown_as_it_was_typed(run, material):
    root, _ = material
    out = certify(run, root, *FRAMING, "--classes", root / "classes.txt", "--epsilon=3/255,0.2")[1]
    assert " 3/255 " in out
    assert " 0.2 " in out


def test_a_list_of_another_length_than_the_models_is_pointed_out(run, material):
    root, _ = material
    out = certify(run, root, *FRAMING, "--classes", root / "shifted.txt")[1]
    assert "Warning: The option classes lists 1,001 and the model has 1,000" in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "resize 4 with crop 4 would fit this model"),
        (FRAMING, "name 3 classes (espresso, moped, tabby) and the model has 1000"),
        (["--resize=big"], "--resize: must be a number of pixels"),
        (["--resize=4", '--input-options={"resize": 4}'], "give it once"),
        (["--classes=a=1,a=2"], "give each name once"),
        (["--classes=missing.txt"], "cannot read missing.txt"),
        (["--mean=0.5"], "give either it or them"),
    ],
)
def test_a_mistake_is_refused_with_the_cause(run, material, flags, message):
    status, _, error = certify(run, material[0], *flags)
    assert status == 2
    assert message in error


def test_a_server_gives_the_same_classes_and_opens_no_path(run, material, server):
    root, classes = material
    flags = [*FRAMING, "--classes", root / "classes.txt", "--json", "--server", server.url]
    report = json.loads(certify(run, root, *flags)[1])
    assert [(row["label"], row["prediction"]) for row in report["results"]] == [(n, n) for n in classes.values()]
    assert report["subject"]["class_names"][str(classes["tabby"])] == "tabby"
    assert "resize 4 with crop 4" in certify(run, root, "--server", server.url)[2]
    with server.client() as client:
        stored = client.upload_inputs(root / "photos", resize=[4, 4], classes=root / "classes.txt")
        assert len(stored.options.classes) == 1000
        assert "1,000 names, left out here" in client.html_report(report["job"])
        with pytest.raises(noisecert.InvalidRequestError, match="resize 4 with crop 4"):
            client.submit(MODEL, root / "photos")
    photos = zipped({"tabby/1.png": image(picture(4, 4)), "tabby/2.png": image(picture(4, 5))})
    for options, message in [({"classes": str(root / "classes.txt")}, "opens no path"), ({}, "resize 4 with crop 4")]:
        form = {"input_options": json.dumps(options)}
        answer = httpx.post(f"{server.url}/plan", files={"model": MODEL, "inputs": photos}, data=form, trust_env=False)
        assert message in answer.text
