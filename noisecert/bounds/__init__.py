"""Linear bounds on a network under noise. `docs/methods.md` has the mathematics.

Every bound here is on a *deviation*: how far a value moves from what it is for the clean input. Clean
values are float64 and deviations float32, so float32's rounding is relative to the noise alone.
"""
