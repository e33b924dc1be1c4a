"""What large JSON bodies cost the API in memory, and how long other requests wait meanwhile. It needs Linux."""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import numpy as np
import onnx.parser

from benchmarks.served import WORDS, Served, peak_bytes

_OWN, _OTHER = ({"Authorization": f"Bearer {key}"} for key in ("own", "other"))
_JSON = {"Content-Type": "application/json"}
_SMALL = {"model": "example", "inputs": [[0] * 784], "methods": ["ibp"]}
_DIGITS = json.dumps([1] * 784, separators=(",", ":"))
_PLANE = json.dumps([[1] * 512] * 512, separators=(",", ":"))
_PAIR = '<ir_version: 8, opset_import: ["": 17]> pair (float[N,2] x) => (float[N,2] y) { y = Relu(x) }'


class Case(NamedTuple):
    name: str
    fields: str
    """The request's large fields, with @ in the place of a long list."""
    entry: str
    route: str = "/plan"
    part: str | None = None
    """The part of a form that holds the JSON."""
    copies: int = 1
    entries: int | None = None
    shape: tuple[int, ...] | None = None
    """That of one input, which is sent as a file."""


def _cases() -> list[Case]:
    floats = json.dumps(np.random.default_rng(0).random(784).tolist())
    measured = '"noise":{"distribution":"measured","residuals":@}'
    linear = '"property":{"kind":"linear","unsafe":[[{"at_most":0,"weights":@}]]}'
    correlated = '"noise":{"distribution":"gaussian","correlation":@}'
    return [
        Case("inputs, images of real numbers", '"inputs":@', floats, "/certify"),
        Case("inputs, images of one-digit numbers", '"inputs":@', _DIGITS, "/certify"),
        Case("the same, eight at once", '"inputs":@', _DIGITS, copies=8),
        Case("the same, for /preview", '"epsilon":0.1,"inputs":@', _DIGITS, "/preview"),
        Case("the same, in a form", '"inputs":@', _DIGITS, part="request"),
        *(Case(f"inputs, `{entry},…`", '"inputs":@', entry) for entry in ("[1]", "[]", "{}", "1", '"a"')),
        Case("inputs, rows of words", '"inputs":@', json.dumps(["a", None, 1] * 10, separators=(",", ":"))),
        Case("labels, one-hot", '"labels":@', "[1" + ",0" * 99 + "]"),
        Case("residuals of one digit", measured, _DIGITS, "/certify"),
        Case("scale, `[1],…`", '"noise":{"scale":@}', "[1]"),
        Case("scale, as many as are parsed", '"noise":{"scale":@}', "[1]", entries=130_000),
        Case("correlation, too large", correlated, _DIGITS),
        Case("correlation of 784 features", correlated, _DIGITS, entries=784),
        Case("a property's weights", linear, "1"),
        Case("a form's options", '"subtract":@', "[1]", part="input_options"),
        Case("subtract, 3×512×512", '"subtract":@', _PLANE, "/datasets", "options", entries=3, shape=(3, 512, 512)),
        Case("subtract, `[1],…`", '"subtract":@', "[1]", "/datasets", "options", shape=(3, 512, 512)),
    ]


def _body(case: Case, size: int) -> bytes:
    size = min(size, 16_000_000) if case.part else size
    entries = "[" + ",".join([case.entry] * (case.entries or size // (len(case.entry) + 1))) + "]"
    usual = '"model":"example",' + ("" if '"inputs"' in case.fields else f'"inputs":[{_DIGITS}],')
    return ("{" + usual * (case.part in (None, "request")) + case.fields.replace("@", entries) + "}").encode()


def _zeros(shape: tuple[int, ...]) -> tuple[str, bytes]:
    np.save(file := BytesIO(), np.zeros((1, *shape), np.uint8))
    return "x.npy", file.getvalue()


def _seconds(call: Callable[[], httpx.Response]) -> float:
    began = time.perf_counter()
    call().raise_for_status()
    return time.perf_counter() - began


def _meanwhile(
    loads: list[Callable[[], httpx.Response]], *probes: Callable[[], httpx.Response]
) -> tuple[httpx.Response, list[float]]:
    """Gives the first load's answer, and each probe's longest time while the loads ran."""
    longest = [0.0] * len(probes)
    with ThreadPoolExecutor(len(loads)) as pool:
        sent = [pool.submit(load) for load in loads]
        while not all(each.done() for each in sent):
            longest = [max(before, _seconds(probe)) for before, probe in zip(longest, probes, strict=True)]
            time.sleep(0.05)
    return sent[0].result(), longest


def _fresh_api(server: Served) -> int:
    """Restarts the API, since memory that one body left behind would hide the next one's. Gives its process's id."""
    server.processes(WORDS["API"])[0].kill()
    while True:
        time.sleep(0.2)
        try:
            server.http.post("/plan", json=_SMALL, headers=_OTHER).raise_for_status()
        except httpx.TransportError:
            continue
        return int(server.processes(WORDS["API"])[0].pid)


def _measured(server: Served, case: Case, size: int) -> str:
    http = server.http
    body = _body(case, size)
    request: dict[str, Any] = {"content": body, "headers": _OWN | _JSON}
    if case.part:
        request = {"files": {case.part: (None, body)}, "headers": _OWN}
    if case.part == "input_options":
        request["files"] |= {"request": (None, '{"model":"example"}'), "inputs": _zeros((784,))}
    if case.shape:
        request["files"]["file"] = _zeros(case.shape)
    pid = _fresh_api(server)
    before = peak_bytes(pid)
    began = time.perf_counter()
    answer, (live, other) = _meanwhile(
        [partial(http.post, case.route, **request)] * case.copies,
        partial(http.get, "/health/live"),
        partial(http.post, "/plan", json=_SMALL, headers=_OTHER),
    )
    seconds = time.perf_counter() - began
    grown = peak_bytes(pid) - before
    if answer.status_code == 202:
        http.delete(answer.headers["location"], headers=_OWN)
    memory = f"{grown / 1e6:.0f} MB, {grown / len(body):.1f}×"
    cells = [case.name, f"{len(body) / 1e6:.1f} MB", str(answer.status_code), f"{seconds:.1f} s", memory]
    return f"| {' | '.join(cells)} | {live:.2f} s | {other:.2f} s |"


def _many_questions(http: httpx.Client) -> Iterator[str]:
    file = onnx.parser.parse_model(_PAIR).SerializeToString()
    model = http.post("/models", files={"file": file}, headers=_OWN).json()["id"]
    sizes = np.linspace(0.01, 0.9, 100).tolist()
    request = {"model": model, "inputs": [[1, 0]], "methods": ["i-proven"], "epsilon": sizes, "q": sizes}
    job = http.post("/certify", json=request, headers=_OWN | {"Prefer": "wait=600"})
    listed = http.get("/jobs?limit=1", headers=_OWN)
    yield f"A job of 10,000 questions has {len(job.content):,} bytes, and {len(listed.content):,} in the list."
    upload = partial(http.post, "/datasets", files={"file": ("x.csv", "a,b\n1,0\n")}, headers=_OWN)
    alone = min(_seconds(upload) for _ in range(3))
    began = time.perf_counter()
    report, (beside,) = _meanwhile([partial(http.get, job.headers["location"] + "/report", headers=_OWN)] * 4, upload)
    report.raise_for_status()
    yield (
        f"Four reports of it take {time.perf_counter() - began:.1f} s. "
        f"A small upload takes {alone:.2f} s alone, and at most {beside:.2f} s meanwhile."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=24)
    parser.add_argument("--only", default="", help="A pattern for the cases' names. The last case is named reports.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, Served(Path(folder), api_keys="own,other", device="cpu") as server:
        for key in (_OWN, _OTHER):
            server.http.post("/plan", json=_SMALL, headers=key).raise_for_status()
        print("| body | size | status | time | memory | `/health/live` | another key's plan |\n" + "|---" * 7 + "|")
        for case in _cases():
            if re.search(arguments.only, case.name):
                print(_measured(server, case, int(arguments.megabytes * 1e6)), flush=True)
        if re.search(arguments.only, "reports"):
            print(*_many_questions(server.http), sep="\n")


if __name__ == "__main__":
    main()
