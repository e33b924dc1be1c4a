import json

import numpy as np

from tests.support.pipelines import exported, loans


def test_the_command_reads_words_and_blanks_and_writes_them_back(run, tmp_path):
    table = loans()[0][1:2]
    (model := tmp_path / "loans.onnx").write_bytes(exported().content)
    table.assign(label=exported().run(table)).to_csv(inputs := tmp_path / "loans.csv", index=False)
    status, out, _ = run("inspect", model, inputs, "--json")
    assert (status, json.loads(out)["inputs"]["range"]) == (0, [float(str(table["2nd debt"][1])), table.age[1]])
    found = tmp_path / "found.npz"
    _, out, _ = run("certify", model, inputs, "--method=crown", "--epsilon=30", "--top-k=1", "--counterexamples", found)
    assert "No noise was put on the categories in city" in " ".join(out.split())
    with np.load(found) as arrays:
        assert arrays["cells"][0, 2:4].tolist() == ["", table.city[1]]
        assert np.isnan(arrays["x"][0, 2:4]).all()
