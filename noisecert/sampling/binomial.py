"""Clopper–Pearson bounds on a failure rate, and the sample counts that follow from them."""

import math
from bisect import bisect_left

from scipy.special import betainccinv, betaincinv


def upper_bound(failures: int, samples: int, error: float) -> float:
    """The true rate is above this with probability at most `error`."""
    return 1.0 if failures >= samples else float(betainccinv(failures + 1, samples - failures, error))


def lower_bound(failures: int, samples: int, error: float) -> float:
    return 0.0 if failures == 0 else float(betaincinv(failures, samples - failures + 1, error))


def samples_needed(q: float, error: float) -> int:
    """The fewest draws that can certify `q`: all of them must pass."""
    return max(1, math.ceil(math.log(error) / math.log1p(-q)))


def failures_allowed(q: float, samples: int, error: float) -> int:
    """The most failures that still certify `q`; -1 if even none would not."""
    return bisect_left(range(samples + 1), True, key=lambda k: not upper_bound(k, samples, error) <= q) - 1
