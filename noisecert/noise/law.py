"""What a law of noise declares about itself. A method that needs a fact which is not declared is skipped."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from scipy.stats.distributions import rv_frozen
    from torch import Tensor

    from noisecert.noise.aftereffects import Aftereffects
    from noisecert.noise.bits import RandomBits
    from noisecert.noise.tails import Tail
    from noisecert.schemas.base import Floats


@dataclass(frozen=True)
class Words:
    """How findings, reports and the page speak of a law."""

    adjective: str
    """It stands before "noise", as in "Gaussian noise"."""
    size: str
    """What epsilon is for this law, such as "standard deviation"."""
    before_size: str
    """What leads up to a number, such as "Gaussian noise of standard deviation"."""
    explanation: str
    """What the page says beside this choice."""
    sign: str = ""
    """What is written straight before a size, such as "±"."""
    suffix: str = ""
    """What a wrapper adds after "noise", such as " with dropout"."""

    @property
    def noise(self) -> str:
        return f"{self.adjective} noise{self.suffix}"


@dataclass(frozen=True)
class Tails:
    """Bounds on the tail of any linear function of the noise, measured from the noise's mean."""

    classic: Tail
    """The bound that PROVEN and I-PROVEN use."""
    sharpest: tuple[Tail, ...]
    """The bounds that `sharp` tries, the most promising first."""


@dataclass(frozen=True)
class Clipping:
    """What is still known of a law once the noisy input is cut to limits."""

    mean: Callable[[Tensor], Tensor]
    """Gives each feature's mean from how far its limits are, `[problems, 2, features]`, below and above."""
    tails: Tails | None = None


@dataclass(frozen=True)
class SharedFactor:
    """Says that the noise is another law's, times one positive random factor for all features."""

    given: Law
    """That other law, whose proofs must hold below their size. It is independent of the factor."""
    level: Callable[[Floats], Floats]
    """Gives a level that the factor passes with at most this probability."""


@dataclass(frozen=True, kw_only=True)
class Law:
    """The law of one feature's noise at epsilon 1. Features are independent, unless `correlated` wraps it.

    Only the first four fields are required, and they are enough for `monte-carlo`. A law that declares `is_bounded`,
    `tails` or `feature_level` must have mean 0.
    """

    name: str
    words: Words
    definition: Callable[[], rv_frozen]
    """Gives the law as SciPy has it. The tests check everything else that is declared here against its draws."""
    fill: Callable[[NDArray[np.float32], RandomBits, int], None]
    """Writes a stream's numbers into a flat array, from the given position on.

    Each number must take a fixed count of bits, so that any stretch can be made without those before it. One that is
    marked `Portable` also runs on a card, and any other always runs on the host.
    """
    is_bounded: bool = False
    """Whether the noise always lies from -1 to 1, so that a proof for that box covers all of it."""
    tails: Tails | None = None
    feature_level: Callable[[Floats], Floats] | None = None
    """Gives a level that one feature's noise passes upwards with at most this probability, and downwards likewise."""
    survival: Callable[[Tensor], Tensor] | None = None
    """Gives the probability of passing each float64 level of 0 or more, with a relative error below 1e-11.

    It declares that a draw is made of independent numbers, before any mixing and clipping, whose law is continuous
    and symmetric about 0. So it is also their distribution function at minus that level.
    """
    from_normal: Callable[[Tensor], Tensor] | None = None
    """Turns standard normal numbers into draws. It is continuous and increasing, and leaves its argument alone."""
    normal_stretch: float | None = None
    """A Lipschitz constant of `from_normal`: it moves no two points more than so many times further apart, in ℓ2."""
    holds_below: bool = False
    """Whether a proof from `tails` at one epsilon is also a proof at every smaller one."""
    is_standard_normal: bool = False
    """Whether draws may be made in a rotated basis, which saves time on a narrow first layer."""
    deviation: float | None = None
    """The standard deviation, if a sum over many features is close to Gaussian. Only searches rest on it."""
    clipping: Clipping | None = None
    """What `clipped` may assume. Without it, the clipped law can only be sampled."""
    clipped_mean: Callable[[Tensor], Tensor] | None = None
    """Is set by `clipped`, for a law whose mean depends on the input."""
    finite_draws: int | None = None
    """How many draws there are, if the noise is a sample. The pilot reads its end, and all other phases its start."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The fields that a request must give for this law, with the values that the registered law has as an example."""
    with_parameters: Callable[..., Law] | None = None
    """Gives the law for a request's values of those fields, in their order."""
    spherical: Callable[[int], Law] | None = None
    """Gives a joint law of so many features that looks the same from every direction. It allows `correlation`."""
    shared_factor: SharedFactor | None = None
    unmixed: Law | None = None
    """Is set by `correlated`, to the law of a draw before it is mixed."""
    aftereffects: Aftereffects | None = None
    """Is set by `with_aftereffects`. A sampler must then make its noisy inputs through it."""

    @property
    def fields(self) -> list[str]:
        """The fields of a request's noise that apply to this law and not to all."""
        return [*self.parameters, *["correlation"] * bool(self.spherical), *["blur"] * self.is_standard_normal]

    @property
    def given_factor(self) -> Law:
        """The law once any shared factor is fixed. A proof that uses it must pay for the factor."""
        return self.shared_factor.given if self.shared_factor else self
