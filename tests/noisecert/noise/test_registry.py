"""Every registered law, property and method, against draws that are not the product's."""

import re
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import noisecert
from benchmarks import soundness
from benchmarks.tiny import random_case
from benchmarks.tiny_noises import DRAWN_LAWS, FORMS, Form, random_noise
from benchmarks.true_noise import DEFINITIONS
from noisecert.methods import METHODS
from noisecert.noise import LAWS
from noisecert.properties import TARGETS
from tests.support.known import linear
from tests.support.logistic import LOGISTIC
from tests.support.sweeps import sweep

ROOT = Path(noisecert.__file__).parents[1]


def combinations():
    """Gives every form of noise, and every law with a clip. The properties and the other fields take turns."""
    forms = [(form, additions) for form in FORMS for additions in [[], ["clip"]][: 1 if form.dependence else 2]]
    extras = [[], ["relative"], ["shot", "scale"]]
    noises = [(form, additions + extra) for (form, additions), extra in zip(forms, cycle(extras))]
    noises += [(Form("gaussian", "blur"), ["clip", "quantize"]), (Form("laplace"), ["dropout"])]
    for number, ((form, additions), target) in enumerate(zip(noises, cycle([*TARGETS, *reversed(TARGETS)]))):
        has_slow_methods = sweep(quick=number % 3 == 0, full=True)
        methods = [
            name
            for name in soundness.PROOFS + soundness.SAMPLED
            if has_slow_methods or name not in METHODS or not METHODS[name].is_last_resort
        ]
        yield pytest.param(form, additions, target, methods, id=", ".join([str(form), *additions, target]))


@pytest.mark.parametrize(("form", "additions", "target", "methods"), list(combinations()))
def test_no_method_gives_a_false_certificate(form, additions, target, methods):
    case = random_case("dense", 5, inputs=1)
    noise = random_noise(np.random.default_rng(0), form, case.x.shape[1:], additions)
    case = replace(case, options={"target": target}).under(noise)
    rows = soundness.claims(case, 0, torch.device("cpu"), 0.01, methods)
    planned = noisecert.plan(case.model, case.x, methods=methods, **case.options)
    assert {row.method for row in rows} == {each.method for each in planned.methods if each.runs}
    assert [row for row, _, is_false in soundness.checked(case, rows) if is_false] == []


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_law_declares_the_definition_that_the_checks_have(name):
    law = LAWS[name]
    assert law.definition().cdf([-3, 0.5]) == pytest.approx(DEFINITIONS[name](law.parameters).cdf([-3, 0.5]))


@pytest.mark.parametrize("law", DRAWN_LAWS.values(), ids=DRAWN_LAWS)
def test_what_a_law_declares_follows_from_its_definition(law):
    truth, q = law.definition(), np.geomspace(1e-12, 0.5, 30)
    if law.is_bounded or law.tails or law.feature_level:
        assert truth.mean() == pytest.approx(0)
    if law.is_bounded:
        assert np.abs(truth.support()).max() <= 1
    if law.deviation:
        assert law.deviation == pytest.approx(truth.std())
    if law.is_standard_normal:
        assert truth.isf(q) == pytest.approx(stats.norm.isf(q))
    if law.from_normal:
        drawn = law.from_normal(torch.from_numpy(stats.norm.isf(q))).numpy()
        assert drawn == pytest.approx(truth.isf(q), rel=1e-6, abs=1e-9)
    levels = [tail.unit * tail.level(q) for tail in (law.tails.classic, *law.tails.sharpest)] if law.tails else []
    for level in levels + ([law.feature_level(q)] if law.feature_level else []):
        assert (np.maximum(truth.sf(level), truth.cdf(-level)) <= q * (1 + 1e-9)).all()


def test_the_released_laws_keep_their_meaning():
    assert LAWS["uniform"].definition().cdf([-1, 0.5, 1]).tolist() == [0, 0.75, 1]
    assert LAWS["gaussian"].definition().cdf(1) == pytest.approx(0.8413447)


def test_no_file_outside_the_package_names_a_law():
    name = re.compile(f"""["']({"|".join(LAWS)})["']""")
    files = [
        path
        for package in ("noisecert", "service", "workers", "cli")
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".html", ".js") and path.parent != ROOT / "noisecert" / "noise"
    ]
    assert len(files) > 100
    assert [str(path.relative_to(ROOT)) for path in files if name.search(path.read_text())] == []


@pytest.fixture
def logistic(monkeypatch):
    monkeypatch.setitem(LAWS, LOGISTIC.name, LOGISTIC)


@pytest.mark.usefixtures("logistic")
@pytest.mark.parametrize("clip", [None, [-5, 5]])
def test_a_law_without_tails_is_sampled_and_skipped_by_every_proof(clip):
    noise = {"distribution": "logistic", "clip": clip}
    report = noisecert.certify(linear(1), [[0]], noise=noise, methods=[*METHODS, "best"], q=0.01)
    rows = {row.method: row for row in report.results}
    truth = 1 / stats.logistic.isf(0.01)
    assert 0.85 * truth < rows["monte-carlo"].epsilon < truth
    assert (rows["best"].via, rows["best"].epsilon) == ("monte-carlo", rows["monte-carlo"].epsilon)
    others = [row for row in report.results if row.method not in ("monte-carlo", "best")]
    assert {row.status for row in others} == {"skipped"}
    assert all("logistic noise" in row.reason and "try" not in row.reason for row in others)
    assert "logistic noise of scale" in report.finding
    assert re.search("answers are about [a-z ]*logistic noise", noisecert.html_report(report, linear(1), [[0]]))


@pytest.mark.usefixtures("logistic")
def test_nothing_else_takes_that_law_for_another():
    (row,) = noisecert.certify(linear(1), [[0]], noise="logistic", methods="best", proofs_only=True).results
    assert row.status == "skipped"
    assert "sharp has no proof for logistic noise" in row.reason
    with pytest.raises(noisecert.InvalidRequestError, match="no proof for logistic noise"):
        noisecert.linear_bounds(linear(1), [[0]], noise="logistic", epsilon=0.1)
    with pytest.raises(noisecert.InvalidRequestError, match="training takes uniform noise"):
        noisecert.TrainOptions.parse({"architecture": "mlp", "epsilon": 0.1, "noise": "logistic"})


def test_an_unregistered_law_is_refused():
    with pytest.raises(noisecert.InvalidRequestError, match="unknown distribution 'gausian'; did you mean 'gaussian'"):
        noisecert.certify(linear(1), [[0]], noise="gausian")
