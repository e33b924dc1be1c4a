import subprocess
import sys

import httpx
import numpy as np
import pytest

import noisecert
from tests.support import graphs, input_files, uploads
from tests.support.files import DIGITS, DIGITS_INPUTS
from tests.support.training import FAST, blobs

ASKED = {"methods": ["crown", "monte-carlo"], "q": [0.05]}


def rows(report):
    return [row.model_dump(exclude={"seconds"}) for row in report.results]


def test_arrays_files_and_uploads_give_the_librarys_report(client, digits):
    x, labels = digits
    expected, dataset = noisecert.certify(DIGITS, x, labels=labels, **ASKED), client.upload_inputs(x)
    for report in (
        client.certify(DIGITS, x, labels=labels, **ASKED),
        client.certify(DIGITS.read_bytes(), str(DIGITS_INPUTS), **ASKED),
        client.certify("example", noisecert.load_inputs(DIGITS_INPUTS), **ASKED),
        client.certify(client.upload_model(DIGITS).id, dataset, labels=labels, **ASKED),
    ):
        assert rows(report) == rows(expected)
        assert (report.finding, report.provenance) == (expected.finding, expected.provenance)
    assert len(client.certify("example", x[0], methods="crown").results) == 1


def test_a_folder_is_sent_without_its_documents_and_weights_are_found_beside_the_model(client, tmp_path):
    for name in ("0/a.png", "1/b.png", "2/.hidden", "notes.txt"):
        (path := tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(input_files.image(np.zeros((4, 4), np.uint8)))
    dataset = client.upload_inputs(tmp_path / "images")
    assert (dataset.files, dataset.has_labels, "notes.txt" in str(dataset.notes)) == (
        ["0/a.png", "1/b.png"],
        True,
        False,
    )
    content, weights = uploads.with_external_weights("net.onnx.data")
    (tmp_path / "net.onnx").write_bytes(content)
    (tmp_path / "net.onnx.data").write_bytes(weights)
    assert list(client.upload_model(tmp_path / "net.onnx").data_sha256) == ["net.onnx.data"]


def test_a_lost_answer_is_asked_for_again_and_makes_no_second_job(server, client, digits):
    class Losing(httpx.HTTPTransport):
        def handle_request(self, request):
            response = super().handle_request(request)
            if request.url.path == "/certify" and mishaps:
                response.close()
                if isinstance(mishap := mishaps.pop(), Exception):
                    raise mishap
                return mishap
            return response

    mishaps = [httpx.ReadError("lost"), httpx.Response(503, headers={"Retry-After": "0"}), httpx.Response(502)]
    before = len(list(client.jobs()))
    assert server.client(transport=Losing()).certify("example", digits[0][:1], methods="crown").results
    assert (mishaps, len(list(client.jobs()))) == ([], before + 1)


def test_rows_are_paged_and_become_a_table(client):
    report = client.certify(
        graphs.mlp(), np.zeros((101, 4)), methods="proven", epsilon=0.01, q=np.geomspace(1e-9, 0.1, 100)
    )
    table = report.to_pandas()
    assert table["input"].tolist() == np.repeat(range(101), 100).tolist()
    assert {"interval_low", "interval_high", "status"} < set(table)
    assert ("20 of 10,100 rows" in report._repr_html_(), report.finding in report._repr_html_()) == (True, True)


def test_errors_have_types(server, client, keyed, digits):
    endless = client.submit("example", digits[0][:1], methods="monte-carlo", epsilon=0.1, samples=10**9)
    with pytest.raises(noisecert.UnavailableError, match="still"):
        client.wait(endless, timeout=0)
    client.cancel(endless)
    mistakes = [
        (noisecert.JobFailedError, "cancelled", lambda: client.report(endless)),
        (noisecert.ModelRefusedError, "refused", lambda: client.upload_model(b"no model")),
        (
            noisecert.InvalidRequestError,
            "noise.scale",
            lambda: client.certify("example", digits[0], noise={"scale": [1, 2]}),
        ),
        (noisecert.InvalidRequestError, "cannot read", lambda: client.certify("absent.onnx", digits[0])),
        (noisecert.NotFoundError, "no job", lambda: client.job("absent")),
        (noisecert.UnauthorizedError, "API key", lambda: list(keyed.client("wrong").jobs())),
        (
            noisecert.UnavailableError,
            "not answering",
            lambda: server.client(transport=httpx.HTTPTransport(uds="absent")).job("1"),
        ),
    ]
    for kind, words, mistake in mistakes:
        with pytest.raises(kind, match=words):
            mistake()


def test_it_reads_a_job_with_a_law_and_a_field_that_it_does_not_know(server, client, digits):
    class Newer(httpx.HTTPTransport):
        def handle_request(self, request):
            content = super().handle_request(request).read()
            return httpx.Response(200, content=content.replace(b'"uniform"', b'"newer","degrees":3'))

    known = client.certify("example", digits[0][:1], methods="proven")
    report = server.client(transport=Newer()).report(known.job)
    assert [(row.distribution, row.epsilon) for row in report.results] == [("newer", known.results[0].epsilon)]
    assert (report.request, report.finding) == (None, known.finding)


def test_it_trains_and_downloads(client):
    x, labels = blobs()
    run = client.wait(client.train(client.upload_inputs(x, labels=labels), epsilon=0.1, **FAST))
    assert (noisecert.load(client.download_model(run.model)).predict(x) == labels).all()


def test_it_loads_no_torch(server):
    code = (
        "import sys, noisecert; "
        f"noisecert.Client({server.url!r}, trust_env=False).certify('example', {str(DIGITS_INPUTS)!r}, methods='ibp'); "
        "print({'torch', 'onnx', 'scipy.special', 'matplotlib', 'pandas', 'fastapi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_dataset_is_uploaded_with_its_labels(client, digits):
    stored = client.upload_inputs(noisecert.Dataset(digits[0][:3], digits[1][:3]))
    assert (stored.count, stored.has_labels) == (3, True)
