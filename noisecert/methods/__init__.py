"""The certification methods. Each has one file here, or a folder if it has parts, and one line in `METHODS`.

The API plans jobs from these specs, so importing this package does not import torch.
"""

from noisecert.methods.branch import BRANCH
from noisecert.methods.crown import CROWN
from noisecert.methods.far_tail import FAR_TAIL
from noisecert.methods.i_proven import I_PROVEN
from noisecert.methods.ibp import IBP
from noisecert.methods.monte_carlo import MONTE_CARLO
from noisecert.methods.needs import bounded_model, slope_limits
from noisecert.methods.proven import PROVEN
from noisecert.methods.rare_event import RARE_EVENT
from noisecert.methods.sharp import SHARP
from noisecert.methods.spec import Method

METHODS: dict[str, Method] = {
    method.name: method for method in (IBP, CROWN, PROVEN, I_PROVEN, SHARP, BRANCH, MONTE_CARLO, FAR_TAIL, RARE_EVENT)
}
"""Where `best` has no time for all the proofs, it prefers the later ones."""

AUTO = "auto"
"""A request's name for `AUTOMATIC`, each with rows of its own."""
AUTOMATIC = (SHARP.name, MONTE_CARLO.name)
BEST = "best"
"""A request's name for one row with the strongest answer of any method. Its guarantee differs from row to row."""


def methods_for(can_be_bounded: bool, has_slope_limits: bool = True) -> list[str]:
    """Names the methods that can run on a model."""
    is_met = {bounded_model: can_be_bounded, slope_limits: has_slope_limits}
    lacking = [need for need in is_met if not is_met[need]]
    return [name for name, method in METHODS.items() if not any(need in method.needs for need in lacking)]
