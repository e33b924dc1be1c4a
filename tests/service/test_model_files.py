import gzip
import json

import pytest
import safetensors.torch

import noisecert
from tests.support.graphs import MLP_INPUTS, mlp
from tests.support.nnet import INSIDE, nnet
from tests.support.server import WAIT, problem
from tests.support.torch_files import CNN_LAYERS, SHAPE, cnn, inputs

FILES = {
    "gzip": (gzip.compress(mlp()), {}, MLP_INPUTS),
    "nnet": (nnet(), {}, INSIDE * [1, 1, 0]),
    "safetensors": (
        safetensors.torch.save(cnn().state_dict()),
        {"architecture": CNN_LAYERS, "input_shape": SHAPE},
        inputs(),
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_server_reads_the_file_as_the_library_does(http, kind):
    content, options, x = FILES[kind]
    stored = http.post("/models", files={"file": content}, data={"options": json.dumps(options)}).json()
    job = http.post(
        "/certify", json={"model": stored["id"], "inputs": x.tolist(), "methods": "ibp"}, headers=WAIT
    ).json()
    model = noisecert.load(content, **options)
    report = noisecert.certify(model, x, methods="ibp")
    assert [row["epsilon"] for row in job["results"]] == pytest.approx(
        [row.epsilon for row in report.results], rel=2e-3
    )
    assert (stored["notes"], job["subject"]["warnings"]) == (model.notes, report.subject.warnings)
    assert bool(report.subject.warnings) == (kind == "nnet")


def test_a_gzip_that_swells_past_the_servers_own_limit_is_refused(keyed):
    files = {"file": gzip.compress(bytes(2**20)) * 2**10}
    response = keyed.http.post("/models", files=files, headers={"Authorization": "Bearer first-secret"})
    assert "unpacks to more than the limit of 67,108,864 bytes" in problem(response, 422)
