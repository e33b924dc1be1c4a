"""Large, slow and many requests, and what they leave for others."""

import asyncio
import json
import socket
import threading
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from fastapi import FastAPI, Request

import noisecert
from noisecert.readers.data.frames import read_rows
from noisecert.schemas.inputs import inputs_sha256
from noisecert.schemas.model import Sizing
from noisecert_service.problems import answer_errors_with_problems
from noisecert_service.routes import bodies, heavy_work, reports
from noisecert_service.settings import Settings
from tests.support import graphs, pipelines
from tests.support.server import SMALL, WAIT, problem

PADDING = b" " * 40_000


def store_of(owner):
    return SimpleNamespace(space=SimpleNamespace(owner=owner))


def in_process(**settings):
    """A client of routes that only read their bodies. The header `key` names the owner."""
    app = FastAPI()
    answer_errors_with_problems(app)

    @app.post("/json")
    async def as_json(request: Request):
        async with bodies.read_json(
            request, Sizing, store_of(request.headers.get("key")), Settings(**settings)
        ) as sent:
            return sent.outline

    @app.post("/form")
    async def as_form(request: Request):
        async with bodies.read_form(request, ["a"], store_of(None), Settings(**settings)) as form:
            return await form.parsed("a", Sizing)

    headers = {"Content-Type": "application/json"}
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test", headers=headers)


def test_long_json_gives_the_rows_and_the_hash_of_a_file(http, client):
    x = np.random.default_rng(0).random((90, 1, 28, 28)).round(2)
    asked = {"methods": ["ibp"], "epsilon": 0.001}
    expected = client.certify("example", x, labels=[3] * 90, **asked)
    request = {"model": "example", "inputs": x.tolist(), "labels": [3] * 90, **asked}
    for body in ({"json": request}, {"files": {"request": (None, json.dumps(request))}}):
        report = client.report(http.post("/certify", headers=WAIT, **body).json()["id"])
        assert report.provenance.inputs_sha256 == inputs_sha256(x)
        assert [(row.prediction, row.status) for row in report.results] == [
            (row.prediction, row.status) for row in expected.results
        ]
    request = {"model": "example", "inputs": x.tolist(), "epsilon": 0.1}
    assert (
        http.post("/preview", json=request).json()
        == http.post("/preview", json=request | {"inputs": x[:1].tolist()}).json()
    )


def test_a_long_table_keeps_its_words_and_blanks(server, http, client):
    table = pipelines.loans()[0]
    table = table.iloc[np.arange(65_600 // (2 * table.shape[1] + 2) + 1) % len(table)].reset_index(drop=True)
    model = server.upload(pipelines.exported().content)
    request = {"model": model, "inputs": json.loads(table.to_json(orient="records")), "methods": ["ibp"]}
    jobs = [client.job(http.post("/certify", json=request).json()["id"])]
    client.cancel(jobs[0])
    jobs.append(client.submit(model, read_rows(request["inputs"]), methods=["ibp"]))
    client.cancel(jobs[1])
    assert jobs[0].provenance.inputs_sha256 == jobs[1].provenance.inputs_sha256
    assert jobs[0].subject.caveats == jobs[1].subject.caveats


def test_a_huge_field_is_taken_only_if_the_model_can_use_it(http):
    noise = {"distribution": "gaussian", "correlation": np.eye(784, dtype=int).tolist()}
    request = SMALL | {"methods": ["i-proven"], "noise": noise}
    assert http.post("/plan", json=request).status_code == 200
    noise["correlation"][1][1] = 0  # Its refusal shows that the matrix was read.
    assert "feature 1 has 0" in problem(http.post("/plan", files={"request": (None, json.dumps(request))}), 422)
    request = SMALL | {"noise": {"scale": [1] * 600_000}}
    assert problem(http.post("/plan", json=request), 413).startswith("noise.scale: has far more values than this model")


@pytest.mark.parametrize("route", ["/json", "/form"])
def test_a_stalled_upload_is_ended_and_a_slow_one_is_not(route):
    text = b'{"input_shape": [3]}' + PADDING
    if route == "/form":
        text = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n' + text + b"\r\n--b--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=b"} if route == "/form" else {}

    async def send(pause):
        async def pieces():
            for start in range(0, len(text), 4000):
                yield text[start : start + 4000]
                await asyncio.sleep(pause)

        return await in_process(upload_stall_seconds=0.5).post(route, content=pieces(), headers=headers)

    async def both():
        return await asyncio.gather(send(0.06), send(60))

    slow, stalled = asyncio.run(both())
    assert slow.json() == {"input_shape": [3]}
    assert "for 0.5 seconds" in problem(stalled, 408)
    assert stalled.headers["connection"] == "close"


def test_one_keys_long_bodies_wait_on_disk_and_hold_up_nobody_else(monkeypatch):
    monkeypatch.setattr(heavy_work, "parsing", heavy_work.WorkLimit(2))
    texts = []
    receive = bodies.receive_text

    async def noting(request, settings, text):
        await receive(request, settings, text)
        texts.append(text)

    monkeypatch.setattr(bodies, "receive_text", noting)

    def post(key, padding):
        return in_process().post("/json", content=b'{"input_shape": [3]}' + padding, headers={"key": key})

    async def run():
        async with heavy_work.parsing.place(store_of("busy")):
            waiting = [asyncio.create_task(post("busy", PADDING)) for _ in range(3)]
            while len(texts) < 3:
                await asyncio.sleep(0.01)
            assert all(isinstance(text.file.name, int) for text in texts)  # A file in memory has no name.
            for key, padding in (("other", PADDING), ("other", b""), ("busy", b"")):
                assert (await post(key, padding)).is_success
            assert not any(each.done() for each in waiting)
        assert all(each.is_success for each in await asyncio.gather(*waiting))

    asyncio.run(asyncio.wait_for(run(), 60))


def test_keys_take_turns_at_heavy_work():
    limit, order = heavy_work.WorkLimit(2), []

    async def work(key):
        async with limit.place(store_of(key)):
            order.append(key)
            await asyncio.sleep(0)

    async def run():
        await asyncio.gather(*map(work, "aaaabbbbc"))

    asyncio.run(run())
    assert order[:3] == ["a", "b", "c"]


def test_reports_do_not_hold_up_uploads(monkeypatch):
    monkeypatch.setattr(heavy_work, "presenting", heavy_work.WorkLimit(3))
    has_uploaded = threading.Event()
    monkeypatch.setattr(reports, "_report", lambda *_: str(has_uploaded.wait(30)))

    async def run():
        made = [reports.get_report("job", store_of("")) for _ in range(50)]
        return await asyncio.gather(*made, heavy_work.unpacking.run(store_of(""), has_uploaded.set))

    assert {each.body for each in asyncio.run(run())[:-1]} == {b"True"}


def test_the_list_leaves_out_a_long_summary_and_says_so(server, http, client):
    model = server.upload(graphs.dense([(np.eye(2), np.zeros(2))]))
    sizes = np.linspace(0.01, 0.9, 11).tolist()
    request = {"model": model, "inputs": [[1, 0]], "methods": ["i-proven"], "epsilon": sizes, "q": sizes}
    job = http.post("/certify", json=request, headers=WAIT).json()
    (listed,) = http.get("/jobs?limit=1").json()["jobs"]
    assert (len(job["summary"]), listed["summary"]) == (121, None)
    assert "leaves out the job's long summary" in listed["notes"][-1]
    assert all(listed[name] == job[name] for name in ("request", "finding", "verdict"))
    assert next(client.jobs()).finding == job["finding"]


def test_a_client_that_runs_out_of_time_says_how_to_wait_longer():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        with (
            noisecert.Client(url, patience=0, timeout=0.05, trust_env=False) as client,
            pytest.raises(noisecert.UnavailableError, match=r"within 0\.05 seconds.*--server-timeout"),
        ):
            client.job("any")
