import subprocess
import sys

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
