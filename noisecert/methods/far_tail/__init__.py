"""`far-tail`: samples the bulk of the noise, and proves its tail by Gaussian isoperimetry. See `docs/far-tail.md`."""

from noisecert.methods.far_tail.effort import NAME, work
from noisecert.methods.needs import bounded_model, no_proof, slope_limits
from noisecert.methods.spec import Method, on_first_use
from noisecert.proving.finding import Finding
from noisecert.proving.task import Task


def _stretched_normal(task: Task) -> Finding | None:
    """The noise must be a Lipschitz function of standard normal numbers."""
    return None if task.law.from_normal and task.law.normal_stretch else no_proof(task)


FAR_TAIL = Method(
    name=NAME,
    guarantee="statistical",
    explanation="Proves a ball around each of many noisy copies safe, which bounds rates far too small to sample.",
    needs=(bounded_model, slope_limits, _stretched_normal),
    work=work,
    answer=on_first_use("noisecert.methods.far_tail.answer:answer"),
    is_last_resort=True,
)
