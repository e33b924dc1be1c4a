import numpy as np
import pytest

from tests.support import graphs
from tests.support.server import ENDLESS, SMALL, WAIT, eventually, problem


@pytest.fixture(scope="module")
def chunked(server):
    model = server.upload(graphs.dense(graphs.random_layers(np.random.default_rng(0), [2, 4, 3])))
    request = {"model": model, "inputs": np.random.default_rng(0).random((1100, 2)).tolist()}
    return server.http.post("/certify", json={**request, "methods": ["ibp", "crown", "proven"]}, headers=WAIT).json()


def test_a_job_shows_its_first_rows_and_pages_the_rest(http, chunked):
    pages = [http.get(f"/jobs/{chunked['id']}/results?offset={n}&limit=700").json() for n in range(0, 4200, 700)]
    rows = [row for page in pages for row in page["results"]]
    assert {page["total"] for page in pages} == {3300}
    assert [row["input"] for row in rows] == np.repeat(range(1100), 3).tolist()
    assert chunked["results"] == rows[:1000]
    assert [sum(entry["counts"].values()) for entry in chunked["summary"]] == [1100] * 3


def test_jobs_are_listed_newest_first_without_rows(http, chunked):
    newest = http.post("/certify", json=SMALL, headers=WAIT).json()
    page = http.get("/jobs?limit=1").json()
    assert page["jobs"] == [{**newest, "results": []}]
    assert page["total"] >= 2


def test_a_wait_that_runs_out_gives_202_and_cancelling_frees_the_worker(http):
    response = http.post("/certify", json=ENDLESS, headers={"Prefer": "respond-async, wait=1"})
    assert response.status_code == 202
    eventually(lambda: http.get(response.headers["location"]).json()["status"] == "running")
    assert http.post(f"{response.headers['location']}/cancel").json()["status"] == "cancelled"
    assert http.post("/certify", json=SMALL, headers=WAIT).json()["status"] == "succeeded"


def test_a_job_shows_progress_within_one_input_and_keeps_it_when_cancelled(http, chunked):
    location = http.post("/certify", json=ENDLESS).headers["location"]
    first = eventually(lambda: http.get(location).json()["fraction_done"])
    eventually(lambda: http.get(location).json()["fraction_done"] > first)
    job = http.post(f"{location}/cancel").json()
    assert (job["progress"]["done"], first < job["fraction_done"] < 0.5) == (0, True)
    assert chunked["fraction_done"] == 1


def test_a_job_that_has_ended_stays_as_it_is(http, chunked):
    assert http.post(f"/jobs/{chunked['id']}/cancel").json() == chunked


def test_a_deleted_job_is_gone(http):
    location = http.post("/certify", json=SMALL).headers["location"]
    assert http.delete(location).status_code == 204
    for response in (
        http.get(location),
        http.get(f"{location}/results"),
        http.post(f"{location}/cancel"),
        http.delete(location),
    ):
        assert "no job" in problem(response, 404)
