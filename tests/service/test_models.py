import hashlib

import numpy as np
import pytest

from tests.support import graphs
from tests.support.files import DIGITS
from tests.support.server import WAIT, Server, problem


def fresh_model(seed):
    return graphs.dense(graphs.random_layers(np.random.default_rng(seed), [2, 3, 2]))


def test_an_upload_is_described_listed_and_returned(http):
    response = http.post(
        "/models", files={"file": ('<b>"net" é.onnx', DIGITS.read_bytes())}, data={"options": '{"decision": "argmin"}'}
    )
    model = response.json()
    assert (response.status_code, model["status"]) == (201, "ready")
    assert (model["input_shape"], model["classes"], model["neurons"]) == ([28, 28], 10, 96)
    assert http.get(response.headers["location"]).json() == model == http.get("/models?limit=1").json()["models"][0]
    download = http.get(f"/models/{model['id']}/file")
    assert download.content == DIGITS.read_bytes()
    assert not set('<>"') & set(download.headers["content-disposition"])


def test_the_id_follows_the_bytes_and_the_options(http):
    def upload(options):
        return http.post("/models", files={"file": fresh_model(1)}, data={"options": options}).json()["id"]

    assert upload("{}") == upload('{"decision": "argmax"}') != upload('{"decision": "argmin"}')


def test_a_blob_goes_with_its_last_holder(server):
    content = fresh_model(2)
    blob, model = server.folder / "blobs" / hashlib.sha256(content).hexdigest(), server.upload(content)
    job = server.http.post("/certify", json={"model": model, "inputs": [[0, 1]]}).json()
    assert server.http.delete(f"/models/{model}").status_code == 204
    assert problem(server.http.get(f"/models/{model}"), 404)
    assert (server.finished(job)["status"], blob.exists()) == ("succeeded", True)
    server.http.delete(f"/jobs/{job['id']}").raise_for_status()
    assert not blob.exists()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"files": {"file": b"not a model"}}, "not an ONNX"),
        ({"files": {"fil": b"x"}}, "did you mean 'file'?"),
        ({"files": {"file": (None, "net.onnx")}}, "file=@PATH"),
        ({"files": {"file": b"x"}, "data": {"options": '{"decison": 1}'}}, "did you mean 'decision'?"),
        ({"files": {"file": b"x"}, "data": {"options": "argmin"}}, "JSON"),
    ],
)
def test_a_bad_upload_is_refused_and_the_service_goes_on(http, parts, message):
    assert message in problem(http.post("/models", **parts), 422)
    assert http.post("/certify", json={"model": "example", "inputs": [[0] * 784]}, headers=WAIT).status_code == 200


def test_without_a_worker_an_upload_waits_and_limits_still_hold(tmp_path):
    with Server(tmp_path, workers=0, upload_wait_seconds=0.2, max_json_bytes=1000, max_upload_bytes=5000) as server:
        http = server.http
        assert http.get("/health/live").status_code == 200
        assert "no worker" in problem(http.get("/health/ready"), 503)
        response = http.post("/models", files={"file": fresh_model(3)})
        assert (response.status_code, response.json()["status"]) == (202, "checking")
        assert "no worker" in problem(
            http.post("/certify", json={"model": response.json()["id"], "inputs": [[0, 0]]}), 503
        )
        assert "5,000 bytes" in problem(http.post("/models", files={"file": bytes(6000)}), 413)
        streamed = http.post("/certify", content=iter([b" " * 600] * 2), headers={"Content-Type": "application/json"})
        assert "1,000 bytes" in problem(streamed, 413)
