import json

import numpy as np
import pytest

from tests.support import graphs


@pytest.fixture
def certify(run, tmp_path):
    """The larger of two features wins. The gaps are 1 and 0.2."""
    (tmp_path / "net.onnx").write_bytes(graphs.dense([(np.eye(2), np.zeros(2))]))
    np.save(tmp_path / "x.npy", np.array([[1, 0], [0.2, 0]]))
    return lambda flags: run("certify", tmp_path / "net.onnx", tmp_path / "x.npy", "--samples=3000", *flags.split())


def test_the_example_fails_at_a_huge_epsilon_without_q(run):
    code, out, error = run("certify", "example", "example", "--epsilon=100", "--samples=2000", "--require=0.95")
    assert code == 1
    assert "0.0% of the inputs are certified by sharp or monte-carlo at Q = 0.01" in error
    assert "(19 unsafe, 1 misclassified)" in error
    assert "certified" not in out


@pytest.mark.parametrize(
    ("flags", "safe"),
    [
        ("--epsilon=0.05", 2),
        ("--epsilon=0.3", 1),
        ("--epsilon=0.3 --method=sharp --noise=gaussian", 1),
        ("--epsilon=0.3 --method=crown", 1),
        ("--epsilon=0.05,0.3,5", 0),
        ("--epsilon=0.3 --q=0.5", 2),
        ("--epsilon=0.3 --q=0.5,0.01", 1),
        ("--epsilon=0.14 --q=0.01 --method=crown --norm=2", 0),
        ("--epsilon=0.14 --method=crown,monte-carlo --norm=2", 1),
    ],
)
def test_the_gate_passes_just_the_safe_share(certify, flags, safe):
    code, out, _ = certify(f"{flags} --require={safe / 2} --json")
    assert code == 0
    assert (json.loads(out)["verdict"] or {"safe": safe})["safe"] == safe
    assert safe == 2 or certify(f"{flags} --require={safe / 2 + 0.01}")[0] == 1


def test_the_gate_leaves_the_rows_as_they_are(certify):
    plain, gated = (json.loads(certify(f"--epsilon=0.3 --json {more}")[1]) for more in ("", "--require=1"))
    assert gated["summary"] == plain["summary"]


@pytest.mark.parametrize(
    ("flags", "remark"),
    [
        ("--method=crown", "passes any radius, however small"),
        ("--method=crown --norm=2 --epsilon=0.14", "counted L2 balls"),
        ("--method=crown --epsilon=0.05 --target=runner-up", "Other classes are NOT ruled out"),
    ],
)
def test_a_pass_says_what_it_leaves_open(certify, flags, remark):
    code, _, error = certify(f"{flags} --require=1 --json")
    assert (code, remark in error) == (0, True)
