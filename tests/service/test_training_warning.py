import pytest

import noisecert
from tests.support.training import DROWNED, blobs

X, Y = blobs()


def test_a_constant_model_is_named_on_the_job_and_the_model_and_by_the_client(client, http, caplog):
    job = client.wait(client.train(client.upload_inputs(X, labels=Y), **DROWNED))
    assert "for all 300 training inputs" in job.warning
    assert [record.message for record in caplog.records if record.name == "noisecert.client"] == [job.warning]
    assert job.notes[-1] == http.get(f"/models/{job.model}").json()["notes"][-1] == job.warning


def test_a_short_job_has_the_librarys_defaults_and_shows_them(client):
    asked, dataset = {"epochs": 2, "hidden": [8]}, client.upload_inputs(X, labels=Y)
    job = client.wait(client.train(dataset, idempotency_key="short run", **asked))
    assert (job.request.batch_size, job.request.ramp_epochs, job.request.kappa) == (16, 2, 0.9)
    expected = noisecert.train(X, Y, **asked).history
    assert [at.loss for at in job.history] == pytest.approx([at.loss for at in expected], rel=1e-3)
    assert client.train(dataset, idempotency_key="short run", **asked).id == job.id
