"""Models with an open size, a second input or a narrow input, on the command line, in the client and over HTTP."""

import json

import numpy as np
import pytest

import noisecert
from tests.support.server import WAIT, problem
from tests.support.signatures import above, images, masked, of_any_size

X = images(2, 3, 4, 5)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "model.onnx").write_bytes(of_any_size())
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "model.onnx", tmp_path / "x.npy"


def test_inspect_shows_an_open_size_and_what_inputs_make_of_it(run, files):
    assert json.loads(run("inspect", files[0], "--json")[1])["open_shape"] == [None, 3, None, None]
    assert json.loads(run("inspect", *files, "--json")[1])["input_shape"] == [3, 4, 5]


def test_the_commands_take_the_size_from_the_inputs_here_and_on_a_server(run, files, server):
    (expected,) = noisecert.certify(noisecert.load(files[0], input_shape=[3, 4, 5]), X[:1], methods="crown").results
    for where in ([], ["--server", server.url]):
        flags = ["--method", "crown", "--count", 1, "--json", *where]
        certified = json.loads(run("certify", *files, *flags)[1])
        compared = json.loads(run("compare", files[0], *files, *flags)[1])
        for report in (certified, compared["new"]):
            assert [row["epsilon"] for row in report["results"]] == pytest.approx([expected.epsilon], rel=1e-3)


def test_a_request_derives_the_sized_model_from_one_that_stays_open(http, client):
    content, x = of_any_size(channels_last=True), images(1, 4, 5, 3)
    opened = http.post("/models", files={"file": ("any.onnx", content)}).json()
    assert (opened["status"], opened["input_shape"], opened["open_shape"]) == ("ready", None, [None, None, None, 3])
    asked = {"model": opened["id"], "inputs": x.tolist()}
    job = http.post("/certify", json=asked | {"methods": ["crown"]}, headers=WAIT).json()
    sized = client.upload_model(content, input_shape=[4, 5, 3])
    assert (job["status"], job["request"]["model"], job["subject"]["model_name"]) == ("succeeded", sized.id, "any.onnx")
    assert client.certify(opened["id"], x, methods="crown").results[0].epsilon == job["results"][0]["epsilon"]
    assert http.post("/preview", json=asked | {"epsilon": 0.1}).json()["features"] == 60
    assert http.post("/bounds", json=asked | {"epsilon": 0.1}, headers=WAIT).json()["status"] == "succeeded"
    assert "do not fit" in problem(http.post("/certify", json=asked | {"inputs": [[1, 2]]}), 422)
    too_small = asked | {"inputs": images(1, 1, 1, 3).tolist()}
    assert "refused" in problem(http.post("/certify", json=too_small), 422)
    assert "not open" in problem(http.post(f"/models/{sized.id}/sizes", json={"input_shape": [4, 5, 3]}), 422)
    assert http.get(f"/models/{opened['id']}").json() == opened
    http.delete(f"/models/{opened['id']}").raise_for_status()
    assert client.download_model(sized.id) == content


def test_a_form_may_bring_both_the_open_model_and_the_inputs(http, files):
    parts = {"model": files[0].read_bytes(), "inputs": ("x.npy", files[1].read_bytes())}
    job = http.post("/certify", files=parts, data={"request": '{"methods": ["crown"]}'}, headers=WAIT).json()
    assert (job["status"], job["subject"]["input_shape"]) == ("succeeded", [3, 4, 5])


def test_fixed_values_are_part_of_a_stored_model_and_of_its_report(client):
    x = images(1, 4)
    model, other = (client.upload_model(masked(), fixed={"mask": mask}) for mask in ([1, 0, 1, 1], 1))
    job = client.submit(model, x, methods="crown")
    here = noisecert.certify(noisecert.load(masked(), fixed={"mask": [1, 0, 1, 1]}), x, methods="crown")
    assert (client.report(job).finding, model.id != other.id) == (here.finding, True)
    assert "fixed&#34;:{&#34;mask&#34;:[1,0,1,1]}" in client.html_report(job)


def test_a_server_guards_a_narrow_input_as_the_library_does(client):
    asked = {"epsilon": 2, "methods": "monte-carlo", "samples": 500}
    assert (
        client.certify(above(100.5), [[99, 0]], **asked).finding
        == noisecert.certify(above(100.5), [[99, 0]], **asked).finding
    )
    for x, epsilon, message in ([0.5, 0], 2, "whole numbers"), ([99, 0], 0.1, "would seem safe"):
        with pytest.raises(noisecert.InvalidRequestError, match=message):
            client.certify(above(100.5), [x], epsilon=epsilon)
