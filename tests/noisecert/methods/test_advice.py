"""What a row advises can be done, and then gives an answer."""

import re

import pytest

import noisecert
from noisecert.schemas.limits import MAX_SAMPLES
from tests.support.known import linear, linear_layers, unlowered


def reason(model=None, **options):
    return noisecert.certify(model or linear(1), [[0]], **options).results[0].reason


def test_one_in_a_billion_is_not_told_to_take_more_draws_than_are_allowed():
    assert reason(methods="monte-carlo", q=1e-9) == (
        "10000000 draws cannot certify q = 1e-09 at confidence 0.999; it would take 6.91e+09, past the limit of "
        "1,000,000,000; try a larger q, sharp, or rare-event for an estimate"
    )


@pytest.mark.parametrize(
    ("method", "options", "fields"),
    [
        ("monte-carlo", {"max_samples": 10}, "max_samples"),
        ("monte-carlo", {"samples": 10}, "samples"),
        ("monte-carlo", {"samples": 10, "max_samples": 20}, "samples and max_samples"),
        ("monte-carlo", {"q": 0.001, "confidence": 1 - 1e-15}, "samples"),
        ("rare-event", {"max_samples": 10}, "max_samples"),
        ("rare-event", {"samples": 10, "max_samples": 20}, "samples and max_samples"),
    ],
)
def test_the_advised_draws_are_accepted_and_enough(method, options, fields):
    asked = {"methods": method, "q": 0.01, "epsilon": 0.5, **options}
    needed, advised = re.search(r"(\d+) would do, so raise (.*)", reason(**asked)).groups()
    assert advised == fields
    followed = asked | dict.fromkeys(advised.split(" and "), int(needed))
    assert noisecert.certify(linear(1), [[0]], **followed).results[0].status in ("certified", "estimated")


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"methods": "sharp", "q": 0.01}, "try a smaller epsilon, a larger q, or monte-carlo"),
        ({"methods": "sharp", "q": 1e-7}, "a larger q, or monte-carlo with 69077550 samples"),
        ({"methods": "sharp", "q": 1e-9}, "try a smaller epsilon or a larger q"),
        ({"q": 0.01}, "try a smaller epsilon or a larger q"),
        ({"methods": "crown", "q": 1e-9}, "try a smaller epsilon or sharp"),
    ],
)
def test_sampling_is_advised_only_where_it_can_answer_and_has_not_run(options, ending):
    assert reason(epsilon=5, **options).endswith(ending)


def test_no_proof_is_advised_for_a_model_that_cannot_be_bounded():
    model = unlowered(linear_layers(1))
    assert reason(model, methods="monte-carlo", q=1e-13).endswith("; try a larger q")
    assert reason(model, methods="rare-event", q=1e-13).endswith("; try a larger q")
    assert reason(model, methods="sharp", q=1e-9) == "bounds cannot pass a NumPy function"


@pytest.mark.parametrize(("samples", "advice"), [(1000, "more samples or a smaller"), (MAX_SAMPLES, "a smaller")])
def test_more_samples_are_advised_only_below_the_limit(samples, advice, monkeypatch):
    from noisecert.methods.monte_carlo import answer
    from noisecert.sampling.counting import Count

    at_q = Count(samples // 4, samples)
    monkeypatch.setattr(answer, "count_failures", lambda _, trials, *__: dict.fromkeys(trials, at_q))
    assert reason(methods="monte-carlo", q=0.25, epsilon=2, samples=samples).endswith(f"try {advice} epsilon")
