"""Lowers a program that ends at its scores, for one input."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Builder, Traced
from noisecert.readers.obstacles import Obstacle, describe_obstacles
from noisecert.readers.pytorch.head import WIDE_FLOATS
from noisecert.readers.pytorch.operators import LOWERINGS, SHAPE_ONLY
from noisecert.readers.pytorch.operators.call import Call, VariantError
from noisecert.readers.pytorch.operators.layout import RESHAPING
from noisecert.readers.pytorch.operators.recurrent import LAYERS as RECURRENT_LAYERS
from noisecert.readers.pytorch.program import Program, Step, Value, fill, values_in
from noisecert.readers.pytorch.recompose import recompose
from noisecert.readers.pytorch.refusals import cause, refusing
from noisecert.readers.pytorch.signature import input_type
from noisecert.readers.pytorch.survey import Survey, survey
from noisecert.readers.source import UnboundableError


def lower(program: Program, batch: int, builder: Builder, x: Traced, seen: dict[Value, Any] | None = None) -> Traced:
    """`seen` is given every step's results."""
    if (kind := input_type(program.dtype)) and kind.is_integer:
        raise UnboundableError(kind.obstacle)
    if program.dtype not in WIDE_FLOATS:
        raise UnboundableError(f"arithmetic in {program.dtype}; save the model after model.float()")
    with refusing("it cannot be lowered"), torch.no_grad(), np.errstate(all="ignore"):
        program = recompose(program)
        found = survey(program, program.shape)
        varying = _varying(program)
        obstacles = _obstacles(program, found, varying)
        if not obstacles and batch > 1:
            program, found, obstacles = _for_one_input(program, found, varying, batch)
        try:
            if not obstacles:
                return _trace(program, found, varying, builder, x, {} if seen is None else seen)
        except VariantError as error:
            obstacles = [Obstacle(str(error))]
    raise UnboundableError(describe_obstacles(obstacles))


def _reads(step: Step) -> list[tuple[int, Value]]:
    """The values whose entries it reads, each with its argument's position."""
    places = enumerate(step.arguments.values())
    return [(at, value) for at, each in places if at != SHAPE_ONLY.get(step.operator) for value in values_in(each)]


def _used(program: Program) -> set[Value]:
    return {program.outputs["scores"], *(value for step in program.steps for _, value in _reads(step))}


def _varying(program: Program) -> set[Value]:
    """What depends on the input."""
    varying = {program.input}
    for step in program.steps:
        if any(value in varying for _, value in _reads(step)):
            varying.update(step.results)
    return varying


def _at(step: Step, reason: str = "") -> Obstacle:
    return Obstacle(step.operator, repr(step.results[0].name[:80]), reason)


def _obstacles(program: Program, found: Survey, varying: set[Value]) -> list[Obstacle]:
    obstacles = []
    scores = program.outputs["scores"]
    used = _used(program)
    made = dict.fromkeys([program.input, *program.weights], -1)
    last_write: dict[Value, int] = {}

    def overwriters(values: list[Value]) -> list[Obstacle]:
        writes = [(last_write.get(found.owners.get(value, value), -1), made[value]) for value in values]
        return [
            _at(program.steps[at], ", which overwrites a tensor that is read later") for at, born in writes if at > born
        ]

    for number, step in enumerate(program.steps):
        obstacles += overwriters([value for _, value in _reads(step)])
        made.update(dict.fromkeys(step.results, number))
        if step.writes:
            last_write[found.owners[step.first]] = number
        if not (places := {at for at, value in _reads(step) if value in varying}):
            continue
        if not (lowering := LOWERINGS.get(step.operator)):
            obstacles.append(_at(step))
        elif len(places.intersection(lowering.factors)) > 1:
            obstacles.append(_at(step, " of two tensors that depend on the input"))
        elif others := [name for at, name in enumerate(step.arguments) if at in places - set(lowering.varying)]:
            obstacles.append(_at(step, f", whose {others[0]} depends on the input"))
        elif narrow := {found.dtypes[value] for value in used.intersection(step.results)}.difference(WIDE_FLOATS):
            obstacles.append(_at(step, f" in {narrow.pop()}"))
    obstacles += overwriters([scores])
    return list(dict.fromkeys(obstacles)) or ([] if scores in varying else [Obstacle("scores that ignore the input")])


def _for_one_input(
    program: Program, found: Survey, varying: set[Value], batch: int
) -> tuple[Program, Survey, list[Obstacle]]:
    """A fixed batch is written into the sizes of reshapes. It also returns the obstacle, if this does not undo it."""

    recurring = (step for step in program.steps if step.operator in RECURRENT_LAYERS)
    first_states = {value for step in recurring for value in values_in(step.arguments["hx"])} - varying

    def resized(step: Step) -> Step:
        given = step.arguments
        if step.operator == "native_group_norm" and step.results[0] in varying and given["N"] == batch:
            return replace(step, arguments=given | {"N": 1})
        if step.results[0] in first_states and given.get("size", [])[1:2] == [batch]:
            return replace(step, arguments=given | {"size": [given["size"][0], 1, *given["size"][2:]]})
        name = next((name for name in ("size", "shape") if isinstance(given.get(name), list) and given[name]), None)
        if name is None or not isinstance(first := step.arguments[name][0], int) or first % batch:
            return step
        if step.results[0] not in varying and (first != batch or step.operator in RESHAPING):
            return step
        return replace(step, arguments=step.arguments | {name: [first // batch, *step.arguments[name][1:]]})

    obstacle = [Obstacle(f"its fixed batch of {batch}; export it with a batch of 1")]
    alone = replace(program, shape=(1, *program.shape[1:]), steps=[resized(step) for step in program.steps])
    try:
        found_alone = survey(alone, alone.shape)
    except ModelRefusedError:
        return program, found, obstacle
    read = varying & _used(program)  # a batch norm's spare results do not grow with the batch
    sizes = [(math.prod(found_alone.shapes[value]), math.prod(found.shapes[value])) for value in read]
    return alone, found_alone, [] if all(one * batch == whole or not whole for one, whole in sizes) else obstacle


def _trace(
    program: Program, found: Survey, varying: set[Value], builder: Builder, x: Traced, values: dict[Value, Any]
) -> Traced:
    values.update({**program.weights, program.input: x.reshape(program.shape)})
    for step in program.steps:
        arguments = fill(step.arguments, values)
        for at, (name, argument) in enumerate(step.arguments.items()):
            if at == SHAPE_ONLY.get(step.operator) and isinstance(arguments[name], Traced):
                arguments[name] = torch.zeros(found.shapes[argument], dtype=found.dtypes[argument])
            elif at == 0 and step.writes and isinstance(arguments[name], Tensor):
                arguments[name] = arguments[name].clone()
        if step.results[0] in varying:
            values.update(_lower_step(step, arguments, found, builder))
        else:
            values.update(zip(step.results, step.call(arguments, torch.device("cpu")), strict=True))
    scores: Traced = values[program.outputs["scores"]]
    return scores


def _lower_step(step: Step, arguments: dict[str, Any], found: Survey, builder: Builder) -> dict[Value, Traced]:
    lowering = LOWERINGS[step.operator]
    first = step.results[0]
    call = Call(builder, step, arguments, found.shapes[first], found.dtypes[first], lowering.varying)
    try:
        results = lowering.function(call)
        # A pool's indices and the like get no value; `_obstacles` has seen that nothing reads them.
        pairs = zip(step.results, results if isinstance(results, list) else [results], strict=False)
        lowered = {value: result.reshape(found.shapes[value]) for value, result in pairs}
    except VariantError as error:
        raise VariantError(f"{step} {error}") from None
    except ValueError as error:  # torch has run it, so it can still be sampled
        raise VariantError(f"{step} ({cause(error)})") from None
    if not all(result.affine.bias.isfinite().all() for result in lowered.values()):
        raise VariantError(f"{step} with infinity")
    return lowered
