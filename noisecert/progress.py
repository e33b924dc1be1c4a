"""How far a long computation has got. Each step reports its own fraction, and knows nothing of the whole."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, pairwise

Listener = Callable[[float], None]
"""Is told the fraction done, in the thread that asked. An exception from it ends the computation."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(fraction: float) -> None:
    if listener := _listener.get():
        listener(min(fraction, 1.0))


def between_steps() -> None:
    """Lets the listener pause or end work that cannot tell how far it has got."""
    report(0)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """The fractions that the listener gets never fall."""
    highest = 0.0

    def tell(fraction: float) -> None:
        nonlocal highest
        highest = max(highest, fraction)
        if listener:
            listener(highest)

    token = _listener.set(listener and tell)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def part(start: float, stop: float) -> Iterator[None]:
    """What is reported inside counts for this stretch of the work around it."""
    outer = _listener.get()
    with listening(outer and (lambda fraction: outer(min(stop, start + fraction * (stop - start))))):
        yield
    report(stop)


def stretches(weights: Sequence[float]) -> list[tuple[float, float]]:
    """Gives the start and stop, for `part`, of pieces of work that take these shares of the time."""
    total = sum(weights) or 1.0
    return list(pairwise(done / total for done in accumulate(weights, initial=0.0)))
