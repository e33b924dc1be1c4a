"""PROVEN: worst-case bounds on the hidden neurons, and a tail bound on the margins."""

from noisecert.bounds.reach import gaussian_tail, hoeffding, normal_quantile, whole_box
from noisecert.methods.bounding import BoundingMethod
from noisecert.methods.evaluation import Reaches, Setting
from noisecert.schemas.base import Floats


def _reaches(setting: Setting, q: Floats) -> Reaches:
    if setting.distribution == "uniform":
        return Reaches(hidden=whole_box(q), margin=hoeffding(q / setting.margins))
    # Half of Q pays for leaving a box by any of its 2d faces, and half for the margins.
    half_width = normal_quantile(q / (4 * setting.inputs))
    return Reaches(hidden=whole_box(q).times(half_width), margin=gaussian_tail(q / (2 * setting.margins)))


PROVEN = BoundingMethod("deterministic", _reaches)
