import numpy as np
import pytest

import noisecert
from tests.support.input_files import npz
from tests.support.server import WAIT, eventually, problem
from tests.support.training import FAST, blobs, linear

X, Y = blobs()
SLOW = {**FAST, "batch_size": 3, "epochs": 10_000}
FIVE_EPOCHS = {**SLOW, "epochs": 5}


def dataset(http, **arrays):
    return http.post("/datasets", files={"file": npz(**arrays)}).json()["id"]


def running(http, **options):
    """A job that has some epochs behind it."""
    job = http.post("/train", json={"dataset": dataset(http, x=X, y=Y), **options}).raise_for_status().json()
    eventually(lambda: len(http.get(f"/jobs/{job['id']}").json()["history"]) > 1)
    return job


def blobs_of(server):
    return {path.name for path in (server.folder / "blobs").glob("*")}


def test_a_job_ends_in_the_librarys_model_which_certifies_and_downloads(server, http):
    before, data = blobs_of(server), dataset(http, x=X + 1, y=Y)
    parts = {"dataset": {"dataset": data, "count": 240}, "validation": {"dataset": data, "start": 240}}
    response = http.post("/train", json={**parts, "name": "blobs.onnx", **FAST}, headers=WAIT)
    job, expected = response.json(), noisecert.train(X[:240] + 1, Y[:240], validation=(X[240:] + 1, Y[240:]), **FAST)
    assert (response.status_code, job["kind"], job["progress"]) == (200, "train", {"done": 4, "total": 4})
    for ours, theirs in zip(job["history"], expected.history, strict=True):
        assert ours == pytest.approx({**dict(theirs), "seconds": ours["seconds"]}, rel=1e-3)
    model = http.get(f"/models/{job['model']}").json()
    assert (model["status"], model["name"], model["classes"]) == ("ready", "blobs.onnx", 3)
    downloaded = noisecert.load(http.get(f"/models/{job['model']}/file").content)
    np.testing.assert_array_equal(downloaded.predict(X + 1), expected.model.predict(X + 1))
    request = {"model": job["model"], "inputs": {"dataset": data, "count": 3}, "methods": "sharp"}
    proof = http.post("/certify", json=request, headers=WAIT).json()
    assert proof["summary"][0]["certified_share"] == 1
    listed = {each["id"]: each for each in http.get("/jobs").json()["jobs"]}
    assert listed[job["id"]]["history"] == job["history"][-1:]
    assert "history" in problem(http.get(f"/jobs/{job['id']}/results"), 422)
    for path in (f"jobs/{job['id']}", f"jobs/{proof['id']}", f"models/{job['model']}", f"datasets/{data}"):
        http.delete(path).raise_for_status()
    assert blobs_of(server) == before


def test_certification_goes_first_and_a_run_can_be_cancelled_and_deleted(server, http, digits):
    dataset(http, x=X, y=Y)
    request = {"model": "example", "inputs": digits[0].tolist(), "methods": "crown"}
    http.post("/certify", json=request, headers=WAIT)
    before, job = blobs_of(server), running(http, **SLOW)
    assert http.post("/certify", json=request, headers=WAIT).json()["status"] == "succeeded"
    cancelled = http.post(f"/jobs/{job['id']}/cancel").json()
    assert (cancelled["status"], cancelled["model"]) == ("cancelled", None)
    assert http.post("/certify", json=request, headers=WAIT).json()["status"] == "succeeded"
    assert http.get(f"/jobs/{job['id']}").json() == cancelled
    http.delete(f"/jobs/{job['id']}").raise_for_status()
    assert blobs_of(server) == before


@pytest.fixture(scope="module")
def undisturbed(server):
    return server.finished(running(server.http, **FIVE_EPOCHS))


@pytest.mark.parametrize("victim", ["spawn_main", "noisecert_cli worker"])
def test_a_killed_run_resumes_from_its_last_epoch_to_the_same_model(server, http, undisturbed, victim):
    job = running(http, **FIVE_EPOCHS)
    (process,) = server.processes(victim)
    process.kill()
    early = http.get(f"/jobs/{job['id']}").json()
    job = server.finished(job)
    assert early["status"] == "running"
    assert job["history"][: len(early["history"])] == early["history"]
    assert ([each["epoch"] for each in job["history"]], job["model"]) == ([1, 2, 3, 4, 5], undisturbed["model"])


def test_a_diverged_run_fails_with_advice(http):
    request = {"dataset": dataset(http, x=X, y=Y), **FAST, "learning_rate": 1e30}
    job = http.post("/train", json=request, headers=WAIT).json()
    assert (job["status"], "lower learning_rate" in job["error"]) == ("failed", True)


@pytest.mark.parametrize(
    ("arrays", "options", "words"),
    [
        ({"x": X}, {}, "labels: training needs them"),
        ({"x": X, "y": Y * 500}, {}, "labels: they run up to 1000"),
        ({"x": X, "y": Y}, {"architecture": [linear(2)]}, "has label 2"),
        ({"x": X, "y": Y}, {"architecture": "large"}, "takes images"),
        ({"x": X, "y": Y}, {"method": "crown"}, "method"),
    ],
)
def test_what_cannot_be_trained_makes_no_job(http, arrays, options, words):
    jobs = http.get("/jobs").json()["total"]
    assert words in problem(http.post("/train", json={"dataset": dataset(http, **arrays), **options}), 422)
    assert http.get("/jobs").json()["total"] == jobs
