"""Interval bound propagation: CROWN's balls, by interval arithmetic alone."""

from noisecert.methods.bounding import BoundingMethod
from noisecert.methods.crown import ball_reaches

IBP = BoundingMethod("worst-case", ball_reaches, intervals_only=True)
