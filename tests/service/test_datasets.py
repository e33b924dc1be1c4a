import hashlib
import json

import numpy as np
import pytest

import noisecert
from tests.support import graphs, input_files
from tests.support.files import DIGITS
from tests.support.input_files import image, npy, npz
from tests.support.server import WAIT, problem

CROWN = {"model": "example", "methods": ["crown"]}


def upload(http, *contents, **options):
    return http.post("/datasets", files=[("file", each) for each in contents], data={"options": json.dumps(options)})


def finished(response):
    assert (response.status_code, response.json().get("status")) == (200, "succeeded"), response.text
    return response.json()


def figures(result):
    """Without the weakest input's name, which an array lacks."""
    return [entry | {"weakest": entry["weakest"] | {"name": None}} for entry in result["summary"]], result["provenance"]


@pytest.fixture(scope="module")
def expected(digits):
    x, y = input_files.labelled_digits(digits)
    return noisecert.certify(DIGITS, x / 255, labels=y, methods="crown").model_dump(mode="json")


@pytest.mark.parametrize("kind", ["npz", "csv", "zip"])
def test_a_labelled_file_gives_certified_accuracy_by_reference_and_in_one_form(http, digits, expected, kind):
    content, options = input_files.labelled_files(digits)[kind]
    reference = {"dataset": upload(http, content, **options).json()["id"]}
    by_reference = http.post("/certify", json={**CROWN, "inputs": reference}, headers=WAIT)
    in_one_form = http.post(
        "/certify",
        files={"model": DIGITS.read_bytes(), "inputs": content},
        data={"request": '{"methods": ["crown"]}', "input_options": json.dumps(options)},
        headers=WAIT,
    )
    for job in map(finished, (by_reference, in_one_form)):
        assert figures(job) == figures(expected)
        assert job["summary"][0]["certified_share"] == 0.75


def test_options_may_be_a_json_file_that_windows_saved(http):
    options = '{"divide_by": 2}\r\n'.encode("utf-8-sig")
    assert http.post("/datasets", files={"file": b"4,6", "options": options}).json()["options"]["divide_by"] == 2


def test_several_images_keep_the_order_that_they_were_sent_in(http, digits, expected):
    x, y = input_files.labelled_digits(digits)
    files = [("inputs", (f"{9 - n}.png", image(each))) for n, each in enumerate(x)]
    request = json.dumps({**CROWN, "labels": y.tolist()})
    job = finished(http.post("/certify", files=files, data={"request": request}, headers=WAIT))
    assert figures(job) == figures(expected)


@pytest.mark.parametrize(
    ("part", "taken"), [({"start": 3, "count": 2}, slice(3, 5)), ({"start": 18, "count": 9}, slice(18, 20))]
)
def test_a_reference_takes_its_own_inputs_and_labels(http, digits, part, taken):
    x, y = digits
    reference = {"dataset": upload(http, npz(x=x, y=y)).json()["id"], **part}
    job = finished(http.post("/certify", json={**CROWN, "inputs": reference}, headers=WAIT))
    assert job["dataset"] == reference
    assert [row["label"] for row in job["results"]] == y[taken].tolist()
    assert job["provenance"]["inputs_sha256"] == hashlib.sha256(x[taken].astype("<f8").tobytes()).hexdigest()


def test_stored_images_follow_each_models_channel_order(server):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 4, 3), np.uint8)
    reference = {"dataset": upload(server.http, image(pixels)).json()["id"]}
    for x in (pixels, pixels.transpose(2, 0, 1)):
        signature = f"(float[N,{','.join(map(str, x.shape))}] x) => (float[N,2] y)"
        model = server.upload(graphs.graph(signature, "f = Flatten(x); y = MatMul(f, w)", w=(24, 2)))
        job = finished(server.http.post("/certify", json={**CROWN, "model": model, "inputs": reference}, headers=WAIT))
        assert job["provenance"]["inputs_sha256"] == hashlib.sha256((x / 255).tobytes()).hexdigest()


def test_a_dataset_is_described_listed_and_outlived_by_its_jobs(server):
    http, x = server.http, np.random.default_rng(1).random((3, 28, 28))
    blob, response = server.folder / "blobs" / hashlib.sha256(x.tobytes()).hexdigest(), upload(http, npy(x))
    dataset, location = response.json(), response.headers["location"]
    assert (response.status_code, dataset["count"], dataset["shape"]) == (201, 3, [28, 28])
    assert http.get(location).json() == dataset == http.get("/datasets?limit=1").json()["datasets"][0]
    assert upload(http, npy(x)).json()["id"] == dataset["id"] != upload(http, npy(x), divide_by=2).json()["id"]

    job = http.post("/certify", json={**CROWN, "inputs": {"dataset": dataset["id"]}}).json()
    assert http.delete(location).status_code == 204
    assert "no dataset" in problem(http.get(location), 404) == problem(http.delete(location), 404)
    assert (server.finished(job)["status"], blob.exists()) == ("succeeded", True)
    http.delete(f"/jobs/{job['id']}").raise_for_status()
    assert not blob.exists()


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"dataset": "nope"}, 404, "no dataset 'nope'"),
        ({"start": 2}, 422, "the dataset has 2 inputs"),
        ({"count": 0}, 422, "count"),
        ({"cuont": 1}, 422, "did you mean 'count'?"),
        ({}, 422, "[28, 28]"),
    ],
)
def test_a_bad_reference_is_refused(http, change, status, message):
    reference = {"dataset": upload(http, npy(np.zeros((2, 5)))).json()["id"], **change}
    assert message in problem(http.post("/certify", json={**CROWN, "inputs": reference}), status)


@pytest.mark.parametrize(
    ("files", "texts", "message"),
    [
        (["model"], {}, "-F inputs=@PATH"),
        (["inputs"], {}, "-F model=@PATH"),
        (["model", "inputs"], {"request": '{"model": "example"}'}, "model: send either"),
        (["model", "inputs"], {"request": '{"epsilom": 1}'}, "request: unknown field 'epsilom'"),
        (["inputs"], {"request": '{"model": "example"}', "options": '{"decision": "argmin"}'}, "apply only to a file"),
        (["model"], {"request": '{"inputs": [[0]]}', "input_options": '{"divide_by": 2}'}, "applies only to files"),
    ],
)
def test_a_form_that_is_incomplete_or_says_two_things_is_refused(http, files, texts, message):
    contents = {"model": DIGITS.read_bytes(), "inputs": npy(np.zeros(784))}
    assert message in problem(http.post("/certify", files={name: contents[name] for name in files}, data=texts), 422)
