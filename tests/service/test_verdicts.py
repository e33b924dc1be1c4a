import json

import numpy as np
import pytest

from tests.support import graphs
from tests.support.server import WAIT

LEAD = "Not safe: 1 of 2 inputs changes class more often than 1 time in 100."


@pytest.fixture
def job(server):
    model = server.upload(graphs.dense([(np.eye(2), np.zeros(2))]))
    request = {"model": model, "inputs": [[1, 0], [0.2, 0]], "epsilon": 0.3, "q": 0.01}
    return server.http.post("/certify", json=request, headers=WAIT).json()


def listed(http, job):
    return next(each for each in http.get("/jobs").json()["jobs"] if each["id"] == job["id"])


def test_a_job_has_its_verdict_even_without_its_rows(http, job):
    assert listed(http, job)["verdict"] == {"safe": 1, "unsafe": 1, "undecided": 0, "misclassified": 0}
    assert listed(http, job)["finding"] == job["finding"]
    assert job["finding"].startswith(LEAD)


def test_a_job_that_the_release_stored_shows_its_refutations(server, http, client, job):
    with server.redis() as redis:
        stored = json.loads(redis.get(key := f"noisecert:job:{job['id']}"))
        old = stored["record"]["job"]
        for name in ("verdict", "verdict_basis", "subject"):
            old.pop(name, None)
        for entry in old["summary"]:
            for name in ("weakest", "median_rate", "common_prediction", "skip_reason"):
                entry.pop(name, None)
        old["finding"] = "For 1 of 2 inputs, it is proved that…"
        redis.set(key, json.dumps(stored))
    assert (listed(http, job)["verdict"], listed(http, job)["finding"][: len(LEAD)]) == (None, LEAD)
    assert http.get(f"/jobs/{job['id']}").json()["verdict"] == job["verdict"]
    assert client.report(job["id"]).finding == job["finding"]
    assert job["finding"] in client.html_report(job["id"])
