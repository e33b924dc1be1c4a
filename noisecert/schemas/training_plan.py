"""A training request checked against its data, with every default settled."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.schemas.architecture import Conv, Layer, Linear, Pool, dense_layers, paper_layers
from noisecert.schemas.base import Floats, Indices, Record
from noisecert.schemas.chain import Link, fit_chain, has_windows
from noisecert.schemas.dataset import ChannelOrder
from noisecert.schemas.inputs import check_inputs, check_labels, check_within, clip_limits, per_feature, without_ones
from noisecert.schemas.limits import MAX_TRAINED_CLASSES
from noisecert.schemas.noise import values_of
from noisecert.schemas.schedule import stage
from noisecert.schemas.short_runs import for_short_run, is_short, tuning_given
from noisecert.schemas.training import TrainOptions

BACKWARD_TYPES = ("linear", "conv", "avg_pool", "flatten", "relu", "leaky_relu")
"""The layers that training's backward pass goes through."""
_HIDDEN = [256, 256]
_MOST_COLOURS = 4
_FAINT = 1 / 200  # of the inputs' range: noise this small suggests a mistake of units


class Examples(NamedTuple):
    x: Floats
    """One flat row for each input."""
    labels: Indices


class TrainingPlan(Record):
    options: TrainOptions
    input_shape: list[int]
    """The model's."""
    channels_last: bool
    """The model then begins by moving them first."""
    classes: int
    chain: list[Link]
    notes: list[str]
    tuned: list[str] = []  # noqa: RUF012
    """The fields that the user set, and that kept a short run from the defaults that suit it."""

    def examples(self, x: Floats, labels: Indices | None) -> Examples:
        """These inputs and labels, if they fit."""
        flat = check_inputs(x, self.input_shape)
        checked = check_labels(_required(labels), len(flat), self.classes)
        assert checked is not None
        if self.options.noise.clip:
            check_within(flat, *clip_limits(self.options.noise.clip, self.input_shape))
        return Examples(flat, checked)


def plan_training(
    options: TrainOptions,
    x: Floats,
    labels: Indices | Floats | None,
    channels: ChannelOrder | None = None,
    *,
    is_settled: bool = False,
) -> tuple[TrainingPlan, Examples]:
    """The first axis of `x` counts the inputs. `channels` is where images have theirs, if that is known.

    Options that are settled are those of a run that has begun, and are taken as they are.
    """
    known = _required(labels)
    shape = list(options.input_shape or x.shape[1:] or [1])
    if not x.size or math.prod(shape) * len(x) != x.size:
        raise InvalidRequestError(f"the inputs, {list(x.shape)} in all, are not one or more of the shape {shape}")
    layers = _layers(options, shape)
    classes = _classes(options, layers[-1], known)
    channels_last = False
    if has_windows(layers):
        shape = _with_channels(shape, layers)
        channels_last = channels == "last" or (
            not channels and len(shape) > 2 and shape[-1] <= _MOST_COLOURS < shape[0]
        )
    chain = fit_chain(layers, [shape[-1], *shape[:-1]] if channels_last else shape, classes)
    per_feature("noise.scale", options.noise.scale, shape)
    for name, values in options.normalize or ():
        per_feature(f"normalize.{name}", values, shape)
    plan = TrainingPlan(
        options=options, input_shape=shape, channels_last=channels_last, classes=classes, chain=chain, notes=[]
    )
    examples = plan.examples(x.reshape(len(x), -1), np.asarray(known))
    if not is_settled and is_short(options, len(x)):
        plan.tuned = tuning_given(options)
        if not plan.tuned:
            plan.options, plan.notes = for_short_run(options, len(x))
    plan.notes += _notes(plan, examples)
    return plan, examples


def _required(labels: Indices | Floats | None) -> Indices | Floats:
    if labels is None:
        raise InvalidRequestError(
            "labels: training needs them, and the inputs have none; put them in an array y or a column label, "
            "or name theirs in the input option labels"
        )
    return labels


def _layers(options: TrainOptions, shape: Sequence[int]) -> list[Layer]:
    is_image = len(without_ones(shape)) in (2, 3)
    architecture = options.architecture or ("small" if is_image and options.hidden is None else "mlp")
    if architecture == "mlp":
        return dense_layers([*(_HIDDEN if options.hidden is None else options.hidden)])
    if options.hidden is not None:
        raise InvalidRequestError("hidden: applies only to the architecture mlp")
    if isinstance(architecture, list):
        return architecture
    if not is_image:
        raise InvalidRequestError(
            f"architecture: {architecture} takes images, but the inputs have the shape {list(shape)}; "
            "use mlp, or set input_shape, such as to [28, 28]"
        )
    return paper_layers(architecture)


def _with_channels(shape: list[int], layers: Sequence[Layer]) -> list[int]:
    """Two axes are an image, unless the first kernel's list has one."""
    kernel = next((layer.kernel for layer in layers if isinstance(layer, Conv | Pool)), None)
    axes = len(kernel) if isinstance(kernel, list) else min(2, len(without_ones(shape)))
    if len(shape) > 4:
        raise InvalidRequestError(f"architecture: windows take up to three axes after the channels, not {shape}")
    return [1, *shape] if len(shape) == axes and axes < 4 else shape


def _classes(options: TrainOptions, last: Layer, labels: Indices | Floats) -> int:
    outputs = last.features if isinstance(last, Linear) else None
    if outputs and (outputs < 2 or options.classes not in (None, outputs)):
        raise InvalidRequestError(
            f"architecture: its last layer has {outputs} features, but needs one for each class; leave them out"
        )
    present = np.unique(labels)
    if len(present) < 2:
        raise InvalidRequestError("labels: training needs inputs of at least two classes")
    if stated := options.classes or outputs:
        return stated
    if not present[-1] < min(MAX_TRAINED_CLASSES, max(10, 2 * len(present))):
        raise InvalidRequestError(
            f"labels: they run up to {present[-1]:g}, and take {len(present):,} values; "
            f"number the classes from 0, or set classes, to at most {MAX_TRAINED_CLASSES:,}"
        )
    return max(2, int(present[-1]) + 1)


def _notes(plan: TrainingPlan, examples: Examples) -> list[str]:
    options = plan.options
    notes = []
    if plan.channels_last:
        notes.append("The channels are taken to come last.")
    if absent := plan.classes - len(np.unique(examples.labels)):
        notes.append(f"There is no input of {absent:,} of the {plan.classes:,} classes.")
    if options.method == "standard":
        return notes
    low = examples.x.min()
    high = examples.x.max()
    if options.epsilon * values_of(options.noise.scale).max() < _FAINT * (high - low):
        notes.append(f"The inputs run from {low:g} to {high:g}, and epsilon, {options.epsilon:g}, is in those units.")
    if (reached := stage(options, options.epochs).epsilon) < options.epsilon:
        notes.append(f"The run ends before its ramp does, with epsilon at {reached:.3g}.")
    stops = [link.layer.type for link in plan.chain if link.layer.type not in BACKWARD_TYPES]
    if stops and options.method == "proven-ibp":
        notes.append(f"The backward pass stops at {stops[-1]}, so the bound in the loss is a worst-case one.")
    return notes
