"""Reads from a program its own labels, and how it scales its columns."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from noisecert.readers.meaning import Meaning, Scaling, as_texts, dividing, standardising, subtracting
from noisecert.readers.pytorch.head import Head, find_labels
from noisecert.readers.pytorch.operators.layout import RESHAPING
from noisecert.readers.pytorch.program import Program, Value

_ARITHMETIC = ("add", "sub", "mul", "div")


def find_meaning(program: Program, head: Head, why_no_classes: str | None) -> Meaning:
    labels = find_labels(program, head)
    return Meaning(
        labels=None if labels is None else as_texts(labels.tolist()),
        why_no_classes=why_no_classes,
        scalings=list(_scalings(program)),
    )


def _scalings(program: Program) -> Iterator[Scaling]:
    def constant(argument: Any) -> np.ndarray | None:
        if isinstance(argument, Value):
            return None if (stored := program.stored(argument)) is None else stored.detach().double().numpy()
        return np.array(float(argument)) if isinstance(argument, int | float) else None

    value = program.input
    readers = defaultdict(list)
    for step in program.steps:
        for operand in step.operands if not step.operator.startswith("sym_") else ():
            readers[operand].append(step)
    while len(steps := readers.pop(value, [])) == 1 and (step := steps[0]).first is value:
        given = step.arguments
        if step.operator in _ARITHMETIC:
            if (other := constant(given["other"])) is None or given.get("alpha", 1) != 1:
                return
            if step.operator in ("add", "mul"):
                yield "add" if step.operator == "add" else "multiply", other
            else:
                yield (subtracting if step.operator == "sub" else dividing)(other)
        elif "batch_norm" in step.operator:
            mean = constant(given["running_mean"])
            variance = constant(given["running_var"])
            if mean is not None and variance is not None:
                yield from standardising(mean, variance, given["eps"])
            return
        elif step.operator not in RESHAPING:
            return
        value = step.results[0]
