import subprocess
import sys

from tests.support.tabular import SIGNS, labelled, table
from tests.support.typed_tables import xlsx

ROWS = [["a", "label"], [0.5, 1]]


def test_the_server_outlives_a_far_away_cell_and_reads_the_chosen_sheet(http, client, tmp_path):
    far = xlsx(ROWS, lambda book: book["Data"].cell(1_048_576, 16_384, 1))
    refusal = http.post("/datasets", files={"file": far})
    assert (refusal.status_code, "stray cell" in refusal.text) == (413, True)
    (tmp_path / "book.xlsx").write_bytes(xlsx([["b"], [1], [2]], Test=ROWS))
    stored = client.upload_inputs(tmp_path / "book.xlsx", sheet="Test")
    assert (stored.count, stored.columns, stored.has_labels, stored.options.sheet) == (1, ["a"], True, "Test")


def test_the_api_loads_no_reader_of_workbooks_or_parquet():
    code = "import sys, noisecert_service.app; assert not {'pyarrow', 'python_calamine'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_labels_in_other_forms_reach_a_job(client, tmp_path):
    model, asked = labelled([2, 1]), {"methods": "ibp", "epsilon": 0.01}
    (tmp_path / "test.csv").write_bytes(table(["a", "b", "class"], [[*x, 1] for x in SIGNS]))
    stored = client.upload_inputs(tmp_path / "test.csv", divide_by=3)
    for report in (client.certify(model, stored, **asked), client.certify(model, SIGNS, labels=[[0, 1]] * 3, **asked)):
        assert [row.status for row in report.results] == ["misclassified", "certified", "certified"]
