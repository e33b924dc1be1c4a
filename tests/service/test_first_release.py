"""The files beside this hold what version 0.1.0 stored for one model and one job, and the names that it offered."""

import base64
import json
from pathlib import Path

import pytest

from noisecert.methods import METHODS
from noisecert.schemas.model import StoredModel
from noisecert.schemas.released import is_released_method
from tests.support import interface
from tests.support.server import WAIT

STORE = json.loads(Path(__file__).with_name("first_release_store.json").read_text())


def restore(server):
    with server.redis() as redis:
        redis.mset(STORE["string"])
        for name, fields in STORE["hash"].items():
            redis.hset(name, mapping=fields)
        for name, members in STORE["set"].items():
            redis.sadd(name, *members)
        for name, scores in STORE["zset"].items():
            redis.zadd(name, scores)
    (server.folder / "blobs").mkdir(exist_ok=True)
    for name, content in STORE["blobs"].items():
        (server.folder / "blobs" / name).write_bytes(base64.b64decode(content))


def record(kind, group="string"):
    (stored,) = [value for name, value in STORE[group].items() if name.startswith(f"noisecert:{kind}:")]
    return json.loads(stored["0"] if group == "hash" else stored)["record"]


def cut_to(new, old):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict):
        return {name: cut_to(new[name], old[name]) for name in old}
    return [cut_to(*pair) for pair in zip(new, old, strict=True)] if isinstance(old, list) else new


def test_its_functions_flags_settings_and_routes_are_all_there(http):
    released = Path(__file__).with_name("first_release_names.txt").read_text().splitlines()
    assert set(released) - interface.names(http.get("/openapi.json").json()) == set()


@pytest.mark.parametrize(("stored", "offered"), [(["monte-carlo"], ["monte-carlo", "rare-event"]), ([], [])])
def test_a_stored_model_that_was_not_bounded_gains_no_bounding_method(stored, offered):
    assert StoredModel.model_validate({**record("model")["model"], "methods": stored}).methods == offered


def test_its_records_open_whole_and_still_serve(server):
    restore(server)
    http, model = server.http, record("model")["model"]
    job = {**record("job")["job"], "results": record("rows", "hash")}
    model["methods"] = [name for name in METHODS if is_released_method(name)]
    model["newer_methods"] = [name for name in METHODS if not is_released_method(name)]
    assert cut_to(http.get(f"/models/{model['id']}").json(), model) == model
    assert cut_to(http.get(f"/jobs/{job['id']}").json(), job) == job
    assert http.get(f"/jobs/{job['id']}").json()["fraction_done"] == 1
    assert "the prediction cannot change" in http.get(f"/jobs/{job['id']}/report").text
    assert http.get(f"/jobs/{job['id']}").json()["model_name"] == model["name"]
    weakest = http.get(f"/jobs/{job['id']}/weakest").json()["inputs"]
    assert [each["row"]["input"] for each in weakest] == [0]
    assert job["results"][-1]["status"] == "misclassified"

    content = http.get(f"/models/{model['id']}/file").content
    again = http.post("/models", files={"file": content}, data={"options": '{"decision": "argmin"}'}).json()
    assert (again["id"], again["created_at"]) == (model["id"], model["created_at"])

    request = {**job["request"], "inputs": [[1, 2], [4, 3]], "labels": [0, 0], "methods": ["crown", "rare-event"]}
    repeated = http.post("/certify", json=request, headers=WAIT).json()
    assert [row["status"] for row in repeated["results"]] == ["certified", "estimated", *["misclassified"] * 2]

    for path in (f"/jobs/{job['id']}", f"/jobs/{repeated['id']}", f"/models/{model['id']}"):
        http.delete(path).raise_for_status()
    assert not (server.folder / "blobs" / model["sha256"]).exists()
