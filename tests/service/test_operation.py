import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.retention import expire
from tests.support.files import DIGITS_INPUTS
from tests.support.server import ENDLESS, SMALL, WAIT, Server, eventually, problem


def metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_count_jobs_queues_workers_and_memory(server, http):
    http.post("/certify", json=SMALL, headers=WAIT)
    before = metrics(http)
    running, behind = server.running(), http.post("/certify", json=SMALL).json()
    assert metrics(http)["noisecert_queue_depth", "certify"] == 1
    (worker,) = eventually(lambda: [each for each in http.get("/workers").json()["workers"] if each["busy"]])
    http.post(f"{running}/cancel")
    server.finished(behind)
    after = metrics(http)
    grown = {name: after[name] - before.get(name, 0) for name in after}
    assert [grown["noisecert_jobs_total", "certify", status] for status in ("succeeded", "cancelled")] == [1, 1]
    assert grown["noisecert_job_run_seconds_count", "certify"] == 2
    assert grown["noisecert_job_wait_seconds_sum", "certify"] > 0
    assert grown["noisecert_http_requests_total", "POST", "/certify", "202"] == 2
    assert (after["noisecert_workers",], after["noisecert_queue_depth", "certify"]) == (1, 0)
    memory = after["noisecert_device_memory_used_bytes", worker["device"], worker["name"]]
    assert 10**7 < memory < worker["memory_total_bytes"]


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(server, http):
    def send(request=SMALL, route="/certify"):
        return http.post(route, json=request, headers={"Idempotency-Key": "once"})

    before = http.get("/jobs").json()["total"]
    with ThreadPoolExecutor(8) as pool:
        (location,) = {response.headers["location"] for response in pool.map(lambda _: send(), range(8))}
    assert server.finished(send().json())["status"] == "succeeded"
    assert http.get("/jobs").json()["total"] == before + 1
    files = set((server.folder / "blobs").iterdir())
    for other in ({"q": 0.5}, {"inputs": [[0.123] * 784]}, {"labels": [1]}):
        assert "different request" in problem(send(SMALL | other), 422)
    assert set((server.folder / "blobs").iterdir()) == files
    http.delete(location)
    assert send().headers["location"] != location


def test_training_and_bounds_take_an_idempotency_key(http):
    dataset = http.post("/datasets", files={"file": DIGITS_INPUTS.read_bytes()}).json()["id"]
    requests = {
        "/train": {"dataset": dataset, "hidden": [2], "epochs": 1},
        "/bounds": {"model": "example", "inputs": SMALL["inputs"], "epsilon": 0.1},
    }
    for route, request in requests.items():
        first, again = (http.post(route, json=request, headers={"Idempotency-Key": route, **WAIT}) for _ in range(2))
        assert (first.status_code, first.json()) == (200, again.json())


@pytest.mark.parametrize(("depth", "cause"), [(40, "limit of 32"), (150, "over 32 axes"), (100_000, "200 levels")])
@pytest.mark.parametrize("field", ['"inputs": %s', '"inputs": [], "noise": {"scale": %s}'])
def test_deep_json_is_refused(http, depth, cause, field):
    body = '{"model": "example", ' + field % ("[" * depth + "1" + "]" * depth) + "}"
    assert cause in problem(http.post("/certify", content=body, headers={"Content-Type": "application/json"}), 422)


def test_a_record_of_a_newer_format_is_refused_and_kept(server, http):
    job = http.post("/certify", json=SMALL, headers=WAIT).json()
    for kind, name in (("job", job["id"]), ("model", job["request"]["model"])):
        with server.redis() as redis:
            stored = redis.get(key := f"noisecert:{kind}:{name}")
            redis.set(key, json.dumps(json.loads(stored) | {"format": 2}))
            answers = [http.request(verb, f"/{kind}s/{name}") for verb in ("GET", "DELETE")]
            assert redis.set(key, stored, xx=True)
        assert all("upgrade noisecert" in problem(answer, 503) for answer in answers)


def test_retention_spares_what_is_unfinished_or_in_use(server, http):
    def dataset(value):
        return http.post("/datasets", files={"file": ("x.csv", ",".join([value] * 784))}).json()["id"]

    store = Store(Settings(redis_url=server.redis_url, data_dir=server.folder))
    old_job, unused, used = http.post("/certify", json=SMALL, headers=WAIT).json(), dataset("0.31"), dataset("0.32")
    running = server.running()
    time.sleep(0.5)
    began = time.time()
    new_job = http.post("/certify", json=SMALL | {"inputs": {"dataset": used}}).json()
    expire(store, time.time() - began + 0.25)
    gone = [f"/jobs/{old_job['id']}", f"/datasets/{unused}"]
    kept = [running, f"/jobs/{new_job['id']}", f"/datasets/{used}", f"/models/{new_job['request']['model']}"]
    statuses = [http.get(path).status_code for path in gone + kept]
    http.delete(running)
    assert statuses == [404] * 2 + [200] * 4


def test_a_server_with_a_retention_time_empties_itself(tmp_path):
    with Server(tmp_path, workers=0, retention_days=1 / 86_400, api_keys="key") as server:
        client = server.client("key")
        client.upload_inputs(np.zeros((1, 2)))
        assert list((tmp_path / "blobs").iterdir())
        eventually(lambda: not list((tmp_path / "blobs").iterdir()))
        assert server.http.get("/datasets", headers={"Authorization": "Bearer key"}).json()["total"] == 0


def test_cancelling_keeps_the_compute_child(server, http):
    running, child = server.running(ENDLESS), server.one("child")
    http.post(f"{running}/cancel")
    assert http.post("/certify", json=SMALL, headers=WAIT).json()["status"] == "succeeded"
    assert server.one("child") == child
