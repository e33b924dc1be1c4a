"""CROWN: every point of an L∞ or L2 ball keeps the class."""

import numpy as np

from noisecert.bounds.reach import Reach, whole_box
from noisecert.methods.bounding import BoundingMethod
from noisecert.methods.evaluation import Reaches, Setting
from noisecert.schemas.base import Floats


def ball_reaches(setting: Setting, q: Floats) -> Reaches:
    reach = whole_box(q) if setting.norm == "inf" else Reach(ball=np.ones_like(q), is_set=True)
    return Reaches(hidden=reach, margin=reach)


CROWN = BoundingMethod("worst-case", ball_reaches)
