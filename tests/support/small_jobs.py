"""Jobs that a shared server ends in a moment."""

import numpy as np

from tests.support import graphs, tabular
from tests.support.server import WAIT

LARGER_OF_TWO = graphs.dense([(np.eye(2), np.zeros(2))])


def finished_job(server, key=None, **request):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    model = server.http.post("/models", files={"file": LARGER_OF_TWO}, headers=headers).raise_for_status().json()
    asked = {"model": model["id"], "inputs": [[1, 0], [0.2, 0]], "methods": "crown", **request}
    return server.http.post("/certify", json=asked, headers=WAIT | headers).raise_for_status().json()


def job_of_pumps(server, count):
    """Each pump is weaker than the one before it. Their data set is deleted once the job has ended."""
    pumps = tabular.table(["id", "flow", "heat"], [[f"<i>pump {n}", 2 - n / count, 0] for n in range(count)])
    dataset = server.http.post("/datasets", files={"file": ("pumps.csv", pumps)}).raise_for_status().json()["id"]
    job = finished_job(server, inputs={"dataset": dataset})
    server.http.delete(f"/datasets/{dataset}").raise_for_status()
    return job
