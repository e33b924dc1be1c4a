"""Finds the scores, by stripping from a program's end the steps that keep the classes' order."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import torch

from noisecert.errors import ModelRefusedError
from noisecert.readers.heads import head_of, stripping_notes
from noisecert.readers.pytorch.operators.layout import MOVING, RESHAPING
from noisecert.readers.pytorch.program import Program, Step, Value
from noisecert.readers.pytorch.survey import Survey
from noisecert.schemas import subject
from noisecert.schemas.base import suggest
from noisecert.schemas.model import ModelOptions

WIDE_FLOATS = (torch.float32, torch.float64)
_DECIDING = ("argmax", "argmin")
_ACROSS_CLASSES = ("softmax", "log_softmax", *_DECIDING)
_FOLLOWING = {"log": "softmax", "exp": "log_softmax"}  # each keeps the order only after this step
_LOOKUPS = ("index", "index_select", "gather")  # of a label, in a stored list
STRIPPED = (*_ACROSS_CLASSES, "sigmoid", *_FOLLOWING, *_LOOKUPS)


@dataclass(frozen=True)
class Head:
    scores: Value
    steps: list[Step]
    names: list[str]
    """What each step does."""
    others: tuple["Head", ...] = ()
    """The heads of the program's other outputs of the same scores, where no option chose among them."""

    def function(self, found: Survey) -> subject.Head:
        """What the stripped steps compute."""
        own = head_of(self._steps(found))
        return own if all(other.function(found) == own for other in self.others) else "other"

    def _steps(self, found: Survey) -> Iterator[str]:
        for step, name in zip(self.steps, self.names, strict=True):
            if (found.dtypes.get(step.first), found.dtypes[step.results[0]]) == (torch.float64, torch.float32):
                yield "narrow"
            if name in STRIPPED:
                yield name

    @property
    def decision(self) -> Literal["argmax", "argmin"] | None:
        return "argmax" if "argmax" in self.names else "argmin" if "argmin" in self.names else None

    @property
    def notes(self) -> list[str]:
        return stripping_notes([name for name in self.names if name in STRIPPED])

    def cut(self, program: Program) -> Program:
        return replace(program, steps=[step for step in program.steps if step not in self.steps]).ending_at(self.scores)

    def check(self, found: Survey, classes: int, batch: int | None) -> None:
        """Refuse a softmax or an argmax that does not run over all of one input's scores, and no others."""
        if classes == 1 and self.names.count("sigmoid") > 1:
            raise ModelRefusedError("its single output passes two sigmoids; export it with one")
        for step, name in zip(self.steps, self.names, strict=True):
            if name in _ACROSS_CLASSES:
                shape = found.shapes[step.first]
                axis = step.arguments["dim"]
                lengths = {None: math.prod(shape)} | {at: shape[at] for at in range(-len(shape), len(shape))}
                is_whole = classes > 1 and lengths.get(axis) == classes
                keeps_apart = (batch or 1) == 1 or (axis not in (None, 0, -len(shape)) and shape[:1] == (batch,))
                if not (is_whole and keeps_apart):
                    raise ModelRefusedError(
                        f"the trailing {step} runs over axis {axis} of {list(shape)}, which is not "
                        "the axis of the classes; export the model without it"
                    )


def find_head(program: Program, found: Survey, options: ModelOptions) -> Head:
    heads = [_strip(program, found, program.outputs[name]) for name in candidates(program.outputs, options.output)]
    readings: list[set[object]] = [{head.scores for head in heads}, {head.decision for head in heads if head.decision}]
    if options.threshold is not None:
        readings.append({"sigmoid" in head.names for head in heads})
    if any(len(reading) > 1 for reading in readings):
        raise several_outputs(program.outputs)
    chosen = max(heads, key=lambda head: (head.decision is not None, "sigmoid" in head.names, len(head.steps)))
    return replace(chosen, others=tuple(head for head in heads if head is not chosen))


def find_labels(program: Program, head: Head) -> torch.Tensor | None:
    lookups = (step for step, name in zip(head.steps, head.names, strict=True) if name in _LOOKUPS)
    return next((program.stored(step.first) for step in lookups), None)


def candidates(outputs: Iterable[str], chosen: str | None) -> list[str]:
    if not (names := list(outputs)):
        raise ModelRefusedError("it returns no tensor; export it up to its logits")
    if chosen is not None and chosen not in names:
        raise ModelRefusedError(f"it has no output {chosen[:80]!r}; {suggest(chosen, names)}")
    return names if chosen is None else [chosen]


def several_outputs(outputs: Iterable[str]) -> ModelRefusedError:
    names = ", ".join(f'"{name[:80]}"' for name in list(outputs)[:20])
    return ModelRefusedError(f"several outputs could hold the scores; set the option output to one of {names}")


def is_probability(program: Program, value: Value) -> bool:
    """Whether it is cut from a sigmoid's or a softmax's results."""
    while (step := program.makers.get(value)) and step.operator in (*RESHAPING, *MOVING):
        value = step.operands[0]
    return step is not None and step.operator.lstrip("_") in ("sigmoid", "hardsigmoid", "softmax", "log_softmax")


def _strip(program: Program, found: Survey, output: Value) -> Head:
    chain: list[tuple[Step, str, Value]] = []
    value = output
    while (step := program.makers.get(value)) and (name := _role(program, step, value, found)):
        chain.append((step, name, value))
        value = step.operands[-1] if name in _LOOKUPS else step.first
    steps: list[Step] = []
    names: list[str] = []
    for step, name, result in reversed(chain):
        earlier = [each for each in names if each in STRIPPED]
        if name in _LOOKUPS:
            keeps_order = bool(earlier) and earlier[-1] in _DECIDING
        elif any(each in _DECIDING for each in earlier):
            keeps_order = name not in STRIPPED and found.dtypes[result] in (*WIDE_FLOATS, torch.int32, torch.int64)
        elif name in _FOLLOWING:
            keeps_order = earlier[-1:] == [_FOLLOWING[name]]
        else:
            keeps_order = bool(earlier or name in STRIPPED) and (
                name in _DECIDING or found.dtypes[result] in WIDE_FLOATS
            )
        steps, names = ([*steps, step], [*names, name]) if keeps_order else ([], [])
    if not steps or any(step.writes and step not in steps for step in program.steps[program.steps.index(steps[0]) :]):
        return Head(output, [], [])
    return Head(steps[0].first, steps, names)


def _role(program: Program, step: Step, result: Value, found: Survey) -> str | None:
    name = step.operator.lstrip("_")
    if name in ("max", "min") and result in step.results[1:]:
        return f"arg{name}"
    if name in _LOOKUPS:
        is_list = len(step.operands) == 2 and program.stored(step.first) is not None
        return name if is_list and len(found.shapes[step.first]) == 1 else None
    if name in STRIPPED:
        return name
    is_repacking = step.operator in (*RESHAPING, "select", "slice") and result is step.results[0]
    return name if is_repacking and math.prod(found.shapes[result]) == math.prod(found.shapes[step.first]) else None
