"""A stored file that changed or went gives an error and never a result, and uploading it again mends it."""

import hashlib
from itertools import count

import numpy as np
import pytest

import noisecert
from tests.support import graphs, uploads
from tests.support.damage import damage
from tests.support.files import DIGITS
from tests.support.input_files import npz
from tests.support.server import ENDLESS, WAIT, eventually, problem
from tests.support.training import FAST, blobs

_SEEDS = count(7000)
ASKED = {"inputs": [[0.25, 1]], "methods": ["ibp"]}


def fresh_model():
    return graphs.dense(graphs.random_layers(np.random.default_rng(next(_SEEDS)), [2, 40, 2]))


def blob(server, content):
    return server.folder / "blobs" / hashlib.sha256(content).hexdigest()


def unload(server):
    """A worker keeps its four latest models, and would go on with its good copy."""
    for _ in range(4):
        server.upload(fresh_model())


def radii(job):
    return [row["epsilon"] for row in job["results"]]


@pytest.mark.parametrize("how", ["zeroed weights", "missing"])
def test_a_damaged_model_is_not_certified_and_an_upload_mends_it(server, http, client, digits, how):
    content = DIGITS.read_bytes() + b"\x32\x01" + how[:1].encode()  # a doc_string, so no other test shares the blob
    model, x = http.post("/models", files={"file": content}).json(), digits[0][:1]
    request = {"model": model["id"], "inputs": x.tolist(), "methods": ["ibp"]}
    before = http.post("/certify", json=request, headers=WAIT).json()
    unload(server)
    if how == "missing":
        blob(server, content).unlink()
        assert "the model is missing; upload it again" in problem(http.post("/certify", json=request), 424)
    else:
        blob(server, content).write_bytes(content[:40_000] + bytes(4096) + content[44_096:])
        job = http.post("/certify", json=request, headers=WAIT).json()
        assert (job["status"], job["results"]) == ("failed", [])
        assert "the model is damaged; upload it again" in job["error"]
    with pytest.raises(noisecert.DamagedFileError, match="upload it again"):
        client.download_model(model["id"])
    assert http.get(f"/models/{model['id']}").json() == model

    assert http.post("/models", files={"file": content}).json() == model
    after = http.post("/certify", json=request, headers=WAIT).json()
    expected = noisecert.certify(content, x, methods=["ibp"], device="cpu").results[0].epsilon
    assert radii(after) == radii(before) == [pytest.approx(expected)]
    assert client.download_model(model["id"]) == content
    for each in http.get("/jobs?limit=3").json()["jobs"]:
        if each["kind"] == "certify" and each["request"]["model"] == model["id"]:
            http.delete(f"/jobs/{each['id']}").raise_for_status()
    http.delete(f"/models/{model['id']}").raise_for_status()
    assert not blob(server, content).exists()


def test_external_weights_are_checked_and_mended(server, http):
    content, weights = uploads.with_external_weights(scale=7)
    files = {"file": content, "data": ("weights.bin", weights)}
    request = {"model": http.post("/models", files=files).json()["id"], **ASKED}
    unload(server)
    blob(server, weights).write_bytes(uploads.with_external_weights(scale=-7)[1])
    assert "with any external weights" in http.post("/certify", json=request, headers=WAIT).json()["error"]
    assert http.post("/models", files=files).status_code == 201
    assert http.post("/certify", json=request, headers=WAIT).json()["results"][0]["prediction"] == 1


def test_a_model_damaged_before_it_is_read_is_not_refused_nor_waited_for(server, http, client):
    content = fresh_model()
    other = server.upload(content)
    form = {"files": {"file": content}, "data": {"options": '{"decision": "argmin"}'}}
    busy = http.post("/certify", json=ENDLESS).headers["location"]
    eventually(lambda: http.get(busy).json()["status"] == "running")
    model = http.post("/models", **form, headers={"Prefer": "respond-async"}).json()["id"]
    damage(blob(server, content))
    http.delete(busy)
    with pytest.raises(noisecert.DamagedFileError, match="upload it again"):
        client.submit(model, ASKED["inputs"])
    listed = {each["id"]: each["status"] for each in http.get("/models").json()["models"]}
    assert (listed[model], listed[other]) == ("checking", "ready")

    mended = http.post("/models", **form).json()
    assert (mended["id"], mended["status"], mended["error"]) == (model, "ready", None)
    http.delete(f"/models/{model}").raise_for_status()
    assert client.download_model(other) == content
    http.delete(f"/models/{other}").raise_for_status()
    assert not blob(server, content).exists()


@pytest.mark.parametrize(("which", "how"), [("x", "zeroed"), ("x", "missing"), ("y", "cut")])
def test_a_damaged_dataset_makes_no_job_and_an_upload_mends_it(server, http, which, how):
    generator = np.random.default_rng(next(_SEEDS))
    arrays = {"x": generator.random((70_000, 2)), "y": generator.integers(2, size=70_000)}  # x has two blocks
    dataset = http.post("/datasets", files={"file": (file := npz(**arrays))}).json()
    part = {"dataset": dataset["id"], "start": 34_999, "count": 3}
    request = {"model": server.upload(fresh_model()), "inputs": part, "methods": ["ibp"]}
    before = http.post("/certify", json=request, headers=WAIT).json()
    damage(path := blob(server, arrays[which].tobytes()), how)
    for response in (http.post("/certify", json=request), http.post("/train", json={"dataset": dataset["id"]})):
        assert f"dataset is {'missing' if how == 'missing' else 'damaged'}; upload it again" in problem(response, 424)
    assert http.post("/datasets", files={"file": file}).json() == dataset
    after = http.post("/certify", json=request, headers=WAIT).json()
    assert (radii(after), after["provenance"]) == (radii(before), before["provenance"])
    http.delete(f"/datasets/{dataset['id']}").raise_for_status()
    assert not list(path.parent.glob(f"{path.name}*"))


def test_a_waiting_jobs_damaged_inputs_fail_it_and_the_same_request_mends_them(server, http):
    x = np.random.default_rng(next(_SEEDS)).random((2, 2))
    request = {**ASKED, "model": server.upload(fresh_model()), "inputs": x.tolist()}
    finished, busy = http.post("/certify", json=request, headers=WAIT).json(), server.running()
    waiting = http.post("/certify", json=request).json()
    damage(blob(server, x.tobytes()))
    http.delete(busy)
    failed = server.finished(waiting)
    assert (failed["status"], failed["results"]) == ("failed", [])
    assert "inputs or labels is damaged; upload them again" in failed["error"]
    assert radii(http.post("/certify", json=request, headers=WAIT).json()) == radii(finished)
    assert blob(server, x.tobytes()).read_bytes() == x.tobytes()


def test_damaged_linear_bounds_are_not_served(server, http):
    request = {"model": server.upload(fresh_model()), "inputs": ASKED["inputs"], "epsilon": 0.1}
    job = http.post("/bounds", json=request, headers=WAIT).json()["id"]
    with server.redis() as redis:
        (output,) = redis.smembers(f"noisecert:outputs:{job}")
    damage(server.folder / "blobs" / output.decode())
    for route in ("arrays", "picture"):
        assert "send the same request again" in problem(http.get(f"/jobs/{job}/{route}"), 424)


def test_training_does_not_go_on_from_a_damaged_checkpoint(server, http):
    x, y = blobs()
    dataset = http.post("/datasets", files={"file": npz(x=x, y=y)}).json()["id"]
    job = http.post("/train", json={"dataset": dataset, **FAST, "epochs": 10_000}).json()
    eventually(lambda: http.get(f"/jobs/{job['id']}").json()["history"])
    busy = http.post("/certify", json=ENDLESS).headers["location"]
    eventually(lambda: http.get(busy).json()["status"] == "running")
    with server.redis() as redis:
        (checkpoint,) = redis.smembers(f"noisecert:outputs:{job['id']}")
    damage(server.folder / "blobs" / checkpoint.decode())
    http.delete(busy)
    failed = server.finished(job)
    assert (failed["status"], failed["model"]) == ("failed", None)
    assert "what the job computed is damaged" in failed["error"]
