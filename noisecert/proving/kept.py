"""Keeps what a method found, so that a computation which is shared or resumed does not run it again."""

from collections.abc import Callable, Iterable
from typing import Any

from noisecert import slices
from noisecert.proving.finding import Finding, Findings
from noisecert.proving.task import Task
from noisecert.schemas.base import Indices
from noisecert.schemas.counterexample import Counterexample


def kept_findings(method: str, tasks: Iterable[Task], inputs: Indices, answer: Callable[[], Findings]) -> Findings:
    """`inputs` are the places, in the batch that is in hand, of those that `answer` is about."""
    asked = [(task.q, task.epsilon, task.most_units, task.plan.options.confidence) for task in tasks]
    return slices.once((method, asked, inputs.tolist()), answer, _from_json)


def _from_json(stored: list[list[dict[str, Any]]]) -> Findings:
    return [list(map(_finding, own)) for own in stored]


def _finding(fields: dict[str, Any]) -> Finding:
    if point := fields["counterexample"]:
        fields["counterexample"] = Counterexample(**point)
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Finding(**fields)
