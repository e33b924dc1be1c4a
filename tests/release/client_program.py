"""A user's program, which is run with the release's client. It prints what it got, as JSON."""

import json
import sys
from pathlib import Path

import numpy as np

import noisecert

url, asked, training = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])
assert Path(noisecert.__file__).is_relative_to(Path.cwd())


def error_of(call):
    try:
        call()
    except noisecert.NoisecertError as error:
        return type(error).__name__


with noisecert.Client(url, patience=0, trust_env=False) as client, np.load("inputs.npz") as arrays:
    model, dataset = client.upload_model("model.onnx"), client.upload_inputs("inputs.npz")
    report = client.certify(model, {"dataset": dataset.id, "count": 4}, **asked)
    from_arrays = client.certify("model.onnx", arrays["x"][:4], labels=arrays["y"][:4], **asked)
    trained = client.wait(client.train(dataset, **training))
    Path("trained.onnx").write_bytes(client.download_model(trained.model))
    listed = {job.id: job.status for job in client.jobs()}
    got = {
        "model": model.model_dump(mode="json"),
        "dataset": dataset.model_dump(mode="json"),
        "report": report.model_dump(mode="json"),
        "from_arrays": from_arrays.model_dump(mode="json"),
        "rows": [row.model_dump(mode="json") for row in client.rows(report.job)],
        "csv": client.csv(report.job).decode("utf-8-sig"),
        "html": client.html_report(report.job),
        "history": [epoch.model_dump() for epoch in trained.history],
        "listed": [listed[job] for job in (report.job, trained.id)],
        "cancelled": client.cancel(client.train(dataset, **training | {"epochs": 10_000})).status,
    }
    client.delete(report.job)
    got["errors"] = [
        error_of(lambda: client.job(report.job)),
        error_of(lambda: client.upload_model(b"not a model")),
        error_of(lambda: client.submit(model, {"dataset": dataset.id, "start": 10**6})),
    ]
print(json.dumps(got))
