"""What methods need of a model and of a law of noise. Each function says why a task lacks it, or gives None."""

from noisecert.noise import LAWS
from noisecert.proving.finding import Finding
from noisecert.proving.task import Task
from noisecert.schemas.limits import MAX_PROOF_WEIGHTS


def bounded_model(task: Task) -> Finding | None:
    """The model must have been lowered to a network that bounds can pass, and the margins must fit the memory."""
    if task.model.obstacles:
        return Finding("skipped", reason=f"bounds cannot pass {task.model.obstacles}", remedies=("monte-carlo",))
    rows = task.plan.proof_rows(task.model)
    if task.plan.options.property and rows * task.model.classes > MAX_PROOF_WEIGHTS:
        reason = (
            f"a proof of this property would rule out {rows:,} inequalities on {task.model.classes:,} outputs, "
            f"which is past the limit of {MAX_PROOF_WEIGHTS:,} weights"
        )
        return Finding("skipped", reason=reason, remedies=("monte-carlo",))
    return None


def slope_limits(task: Task) -> Finding | None:
    """Every nonlinear step of a bounded model must have limits on its slope."""
    if task.model.has_slope_limits:
        return None
    reason = "this method needs limits on the slope of every step, and the model has a step without them"
    return Finding("skipped", reason=reason, remedies=("sharp", "monte-carlo"))


def bounded_noise(task: Task) -> Finding | None:
    """The noise must stay within a box."""
    if task.law.is_bounded:
        return None
    law = LAWS[task.law.name]
    if law.is_bounded or task.law.aftereffects or not law.tails:  # A law may be bounded without saying so.
        return no_proof(task)
    reason = f"this method certifies a ball, and {law.words.noise} leaves every ball"
    return Finding("skipped", reason=reason, remedies=("sharp", "monte-carlo"))


def tails_given_factor(task: Task) -> Finding | None:
    """The law must bound every linear function's tail once any shared factor is fixed. The prover pays for that."""
    return None if task.law.given_factor.tails else no_proof(task)


def likely_box(task: Task) -> Finding | None:
    """The noise must stay within a box, or leave it with a known probability."""
    return None if task.law.is_bounded or task.law.given_factor.feature_level else no_proof(task)


def map_from_normal(task: Task) -> Finding | None:
    """The noise must be a function of standard normal numbers, among which small steps are easy to take."""
    if task.law.from_normal:
        return None
    reason = f"this method cannot take small steps within {task.law.words.noise}"
    return Finding("skipped", reason=reason, remedies=("monte-carlo",))


def no_proof(task: Task) -> Finding:
    """Gives the finding of a method whose proof does not cover this noise."""
    reason = f"this method has no proof for {task.law.words.noise}"
    return Finding("skipped", reason=reason, remedies=("sharp", "monte-carlo"))
