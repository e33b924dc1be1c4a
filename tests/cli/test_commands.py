import json
import sys

import numpy as np
import pytest

import noisecert
from noisecert_cli.app import main
from tests.support.files import DIGITS, DIGITS_INPUTS


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(sys, "argv", ["noisecert", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_json_is_the_librarys_report(run, digits):
    code, out, _ = run(
        "certify", DIGITS, DIGITS_INPUTS, "--method", "crown,proven", "--q", "0.1", "--q", "0.01", "--json"
    )
    report = noisecert.certify(DIGITS, digits[0], labels=digits[1], methods=["crown", "proven"], q=[0.1, 0.01])
    assert (code, noisecert.Report.model_validate_json(out).summary) == (0, report.summary)


def test_the_table_marks_the_ceiling_and_the_weaker_target(run):
    _, out, _ = run("certify", "example", "example", "--count=1", "--max-epsilon=0.0012349", "--target=runner-up")
    assert "at least 0.001234 " in out
    assert "Other classes are NOT ruled out" in out


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--epsilon=0.01 --method=i-proven", 0),
        ("--epsilon=0.01,0.5 --method=i-proven", 1),
        ("--epsilon=0.05 --method=ibp,i-proven", 0),
        ("--epsilon=0.05 --method=ibp", 1),
    ],
)
def test_require_gates_on_the_worst_questions_best_method(run, flags, code):
    assert run("certify", DIGITS, DIGITS_INPUTS, "--q=0.01", "--require=0.7", *flags.split())[0] == code


def test_inspect(run):
    assert "[28, 28]" in run("inspect", DIGITS)[1]
    assert json.loads(run("inspect", DIGITS, "--json")[1])["neurons"] == 96


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "missing.onnx"], "cannot read missing.onnx"),
        (["inspect", DIGITS, "--options", "argmin"], "not JSON"),
        (["certify", DIGITS, DIGITS_INPUTS, "--q", "2"], "between 0 and 1"),
        (["certify", DIGITS, DIGITS_INPUTS, "--q", "lots"], "--q"),
        (["certify", DIGITS, "wrong.npy"], "[28, 28]"),
        (["worker"], "NOISECERT_REDIS_URL"),
    ],
)
def test_a_mistake_exits_with_2_and_its_cause(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NOISECERT_REDIS_URL", raising=False)
    np.save("wrong.npy", np.zeros((2, 5)))
    code, _, error = run(*arguments)
    assert (code, message in error) == (2, True)
