"""Checks certificates and refutations on tiny networks against heavy sampling. It fails on any violation."""

import argparse
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, groupby
from typing import Any

import numpy as np
import torch
from scipy.stats import binom

import noisecert
from benchmarks.common import print_machine, print_table
from benchmarks.tiny import FAMILIES, Case, random_case
from benchmarks.tiny_noises import ADDITIONS, FORMS
from benchmarks.tiny_properties import HEADS, NAMES, QUESTIONS
from noisecert.methods import BEST, METHODS
from noisecert.network.device import choose_device
from noisecert.schemas.grounds import is_proof
from noisecert.schemas.limits import SMALLEST_EPSILON
from noisecert.schemas.results import Row

PROOFS = [name for name, method in METHODS.items() if is_proof(method.guarantee)]
SAMPLED = [*(name for name, method in METHODS.items() if method.guarantee == "statistical"), BEST]
_USUAL = [name for name in PROOFS + SAMPLED if name == BEST or not METHODS[name].is_last_resort]
LEAST_Q = 1e-4
MOST_Q = 0.95
_FAILURES_ALLOWED = 100  # A true rate of Q gives at least this many.
_LEAST_DRAWS = 40_000
_FALSE_ALARM = 1e-7
_CONFIDENCE = 1 - 1e-6  # so that no sampled certificate of a run is wrong by chance
_MOST_SAMPLES = 200_000
_SECONDS = {"branch": 0.3, "far-tail": 1.0, BEST: 0.3}  # These methods use the time that they are given.
_INPUTS = 3
_MOST_EMPTY_CASES = 50
_COLUMNS = ["certificates", *(f"`{name}`" for name in PROOFS + SAMPLED), "true rate above Q/2", "refuted", "violations"]


def claims(case: Case, seed: int, device: torch.device, least_q: float, methods: Sequence[str]) -> list[Row]:
    """Asks all three questions, and gives the rows that are certified, or that refute a rate.

    The noise sizes lie around the methods' radii, where a false claim would.
    """
    options = {**case.options, "confidence": _CONFIDENCE, "seed": seed}
    if set(methods) & set(SAMPLED):
        options["max_samples"] = _MOST_SAMPLES
    quick = [name for name in methods if name not in _SECONDS]
    groups: list[tuple[list[str], float | None]] = [(quick, None)] * bool(quick)
    groups += [([name], _SECONDS[name]) for name in methods if name in _SECONDS]

    def ask(**question: Any) -> list[Row]:
        rows = []
        for names, limit in groups:
            report = noisecert.certify(
                case.model, case.x, device=device, methods=names, max_seconds=limit, **options, **question
            )
            rows += report.results
        return rows

    generator = np.random.default_rng(seed)
    qs = [*np.geomspace(least_q, 0.3, 50)[generator.integers(50, size=2)], generator.uniform(0.3, MOST_Q)]
    rows = ask(q=qs)
    # One size is near the last proof's radii and one near the last method's, which may be far larger.
    leaders = [[name for name in methods if name in PROOFS][-1:], methods[-1:]]
    radii = [[row.epsilon for row in rows if row.method in names and row.epsilon] for names in leaders]
    sizes = [generator.choice(each or radii[-1] or [0.1]) * generator.uniform(0.8, 1.3) for each in radii]
    sizes = [max(size, SMALLEST_EPSILON) for size in sizes]
    rows += ask(epsilon=sizes) + ask(epsilon=sizes, q=qs[1:])
    return [row for row in rows if _is_claim(row) and not 0 < (row.q or 0) < least_q]


def _is_claim(row: Row) -> bool:
    # Sampling cannot contradict a counterexample, which claims one point and no rate.
    return row.status == "certified" or (row.status == "refuted" and not row.counterexample)


def checked(case: Case, rows: list[Row]) -> Iterator[tuple[Row, float, bool]]:
    """Gives each row, its sampled failure rate, and whether that contradicts it."""

    def noise(row: Row) -> tuple[int, float]:
        return row.input, row.epsilon or 0.0

    for _, group in groupby(sorted(rows, key=noise), noise):
        same = sorted(group, key=lambda row: row.q or 0)
        draws = max(_LEAST_DRAWS, *(round(_FAILURES_ALLOWED / (row.q or 1)) for row in same))
        failures = case.failures(same[0], draws)
        for row in same:
            if row.status == "refuted":
                chance = binom.cdf(failures.with_ties, draws, row.q)
            else:
                chance = binom.sf(failures.surely - 1, draws, row.q)
            if interval := row.proved_interval:
                chance = min(chance, binom.cdf(failures.with_ties, draws, interval[0]))
                chance = min(chance, binom.sf(failures.surely - 1, draws, interval[1]))
            yield row, failures.surely / draws, bool(chance < _FALSE_ALARM)


def tally(
    case: Case, seed: int, device: torch.device, least_q: float = LEAST_Q, methods: Sequence[str] = PROOFS
) -> Counter[str]:
    """Counts the case's claims, by the columns of the table."""
    counts = Counter[str]()
    for row, rate, is_false in checked(case, claims(case, seed, device, least_q, methods)):
        if row.status == "refuted":
            counts["refuted"] += 1
        else:
            counts.update(["certificates", f"`{row.method}`"])
            counts["true rate above Q/2"] += rate > (row.q or 1) / 2
        counts["violations"] += is_false
        if is_false:
            print(f"VIOLATION at seed {seed}: the rate is {rate:.3g} for {row!r}", flush=True)
    return counts


def _additions(case: Case, is_correlated: bool) -> list[str]:
    """Names the further rows of the table in which this case counts."""
    names = [f"`{name}`" for name in ADDITIONS if case.options["noise"].get(name) is not None]
    return [f"with {name}" for name in names] + [f"correlated, with {name}" for name in names if is_correlated]


def _print_counts(heading: str, table: dict[str, Counter[str]]) -> None:
    rows = [[name, *(f"{counts[each]:,}" for each in _COLUMNS)] for name, counts in table.items()]
    print_table([heading, *_COLUMNS], rows)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--certificates", type=int, default=20_000)
    flags.add_argument("--first-seed", type=int, default=0)
    flags.add_argument("--least-q", type=float, default=LEAST_Q)
    flags.add_argument("--family", choices=FAMILIES, default="classic", help="the kinds of network")
    flags.add_argument("--only", default="", help="a part of the noises' names in the table")
    flags.add_argument("--properties", nargs="+", choices=NAMES, default=NAMES)
    flags.add_argument("--methods", nargs="+", choices=PROOFS + SAMPLED, default=_USUAL)
    flags.add_argument("--device", type=choose_device, default="auto")
    asked = flags.parse_args()
    forms = [form for form in FORMS if asked.only in str(form)]
    if not forms:
        flags.error(f"no noise has {asked.only!r} in its name")
    # Shuffled, so that a short run meets every property and every head.
    questions = [QUESTIONS[place] for place in np.random.default_rng(0).permutation(len(QUESTIONS))]
    questions = [question for question in questions if question.name in asked.properties]
    print_machine(asked.device)
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    by_property = {name: Counter[str]() for name in asked.properties}
    kinds = list(FAMILIES[asked.family])
    by_kind = {name: Counter[str]() for name in kinds}
    by_head = {name: Counter[str]() for name in HEADS}
    began = time.perf_counter()
    for seed in count(asked.first_seed):
        rounds, place = divmod(seed, len(forms))
        form = forms[place]
        # Each pass over the questions starts one further on, so that none keeps meeting the same noise.
        question = questions[(seed + seed // len(questions)) % len(questions)]
        kind = kinds[(rounds + place) % len(kinds)]
        case = random_case(kind, seed, _INPUTS, form, question)
        counts = tally(case, seed, asked.device, asked.least_q, asked.methods)
        for name in [str(form), *_additions(case, bool(form.dependence)), "all"]:
            totals[name] += counts
        by_property[question.name] += counts
        by_kind[kind] += counts
        by_head[question.head] += counts
        done = totals["all"]["certificates"]
        seconds = time.perf_counter() - began
        print(f"seed {seed}, {form}, {question}: {done:,} after {seconds:.0f} s", file=sys.stderr, flush=True)
        if done >= asked.certificates:
            break
        if not done and seed - asked.first_seed >= _MOST_EMPTY_CASES:
            raise SystemExit("these methods certify nothing under these noises")
    first = [str(form) for form in forms]
    names = [*first, *sorted(totals.keys() - {*first, "all"}, key=lambda name: (name[0] != "w", name)), "all"]
    _print_counts("noise", {name: totals[name] for name in names})
    _print_counts("network", by_kind)
    _print_counts("property", by_property)
    _print_counts("head", by_head)
    raise SystemExit(bool(totals["all"]["violations"]))


if __name__ == "__main__":
    main()
