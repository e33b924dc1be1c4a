"""Applies the model options to a source, and checks the lowered network against the reference runtime."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import NOTHING, Builder, Traced
from noisecert.network.graph import Network
from noisecert.network.nonlinear import Nonlinear
from noisecert.readers.meaning import dividing, find_scaler, subtracting
from noisecert.readers.mismatch import Prober, first_difference
from noisecert.readers.outputs import FLOAT32_STEP, ProbedOutputs
from noisecert.readers.source import FastRun, Source, UnboundableError
from noisecert.schemas.base import Floats, Mask
from noisecert.schemas.inputs import per_feature
from noisecert.schemas.limits import MAX_PRODUCTS
from noisecert.schemas.model import ModelOptions, Normalize
from noisecert.schemas.wording import listed_names

TOLERANCE = 1e-4
"""How far the two may differ, as a share of the largest score."""
WHOLE_PROBES = 50
"""Probes for a model of whole numbers are this many times as large, so that rounding leaves them varied."""
_SOFTMAX_RANGE = 80  # Further below the highest score, a float32 probability underflows.
_FAR = 1e4  # A probe that is this many times as large takes a logit out of [0, 1].


class Classifier:
    """A source whose highest score wins, for inputs as the user sends them."""

    def __init__(self, source: Source, options: ModelOptions) -> None:
        self._source = source
        self._names_nodes = False
        normalize = options.normalize or Normalize()
        self._mean = per_feature("normalize.mean", normalize.mean, source.input_shape)
        self._std = per_feature("normalize.std", normalize.std, source.input_shape)
        _check_only_readings_change(source, self._mean, self._std)
        if source.decision == "argmax" and options.decision == "argmin":
            raise ModelRefusedError("the model ends in ArgMax, which contradicts the option decision=argmin")
        self.sign = -1.0 if "argmin" in (source.decision, options.decision) else 1.0
        kind = source.input_type
        self.input_type = kind and kind.model_copy(update={"mean": normalize.mean, "std": normalize.std})
        unit = 1.0
        if kind and kind.is_integer:
            if options.normalize:
                raise ModelRefusedError(
                    f"the model takes {kind.name}, so the option normalize would be followed by rounding to whole "
                    "numbers; leave it out, since such a model scales its own input"
                )
            unit = WHOLE_PROBES
        self._probes = unit * _probes(len(self._mean)) * self._std + self._mean
        raw = self._raw_scores(self._probes)
        if not np.isfinite(raw).all():
            raise ModelRefusedError(f"{source.runtime} gets NaN or infinity from it on ordinary inputs")
        probed = ProbedOutputs(
            source, raw, lambda: self._raw_scores(_FAR * self._probes), options.threshold, lowest_wins=self.sign < 0
        )
        self._threshold = probed.score_threshold()
        self.classes = probed.classes
        self.outputs = probed.describe()
        if self.outputs.kind == "values" and options.decision == "argmin":
            raise ModelRefusedError(
                f"the option decision picks a class, and it has none: {self.outputs.why_no_classes}"
            )
        self.notes = probed.notes(self.outputs)
        normalising = [subtracting(np.asarray(normalize.mean)), dividing(np.asarray(normalize.std))]
        self.scaler = find_scaler([*normalising, *source.meaning.scalings], source.input_shape)
        self._usual_size = float(np.median(np.abs(raw).max(1)))

    def scores(self, x: Floats) -> Floats:
        """Gives the scores of flat inputs, as the reference runtime computes them."""
        return self._oriented(torch.from_numpy(np.array(self._raw_scores(x), np.float64))).numpy()

    def holding(self, x: Floats, is_still: Mask) -> Self:
        """Gives the model with the marked features as they are in this flat input, whatever it is given there.

        So no part of a noise can act on a category or a blank, in any method.
        """
        source = self._source
        assert source.trace_holding
        held = (x - self._mean) / self._std
        own = copy(self)
        own._source = replace(
            source,
            run=lambda noisy: source.run(np.where(is_still, held, noisy)),
            trace=partial(source.trace_holding, held, is_still),
            fast=lambda: None,
            on_device=lambda _: None,
        )
        return own

    def scorer(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """`scores` for tensors on a device. It computes there if the model can go there and gives the same scores."""
        run = None if device.type == "cpu" else self._source.on_device(device)
        if run is not None:
            mean, std, probes = (torch.tensor(part, device=device) for part in (self._mean, self._std, self._probes))

            def on_device(x: Tensor) -> Tensor:
                return self._oriented(run((x - mean) / std))

            with suppress(ModelRefusedError):
                self.check(self._probes, on_device(probes).cpu().numpy(), names_node=False)
                return on_device
        return lambda x: torch.from_numpy(self.scores(x.cpu().numpy())).to(device)

    def fast_run(self) -> FastRun | None:
        """`scores` for sampling a model that was lowered."""
        if (fast := self._source.fast()) is None:
            return None
        mean, std = (torch.tensor(part, dtype=torch.float32, device="cpu") for part in (self._mean, self._std))
        is_normalised = self._mean.any() or (self._std != 1).any()

        def scores(x: Tensor, rows: int) -> Tensor:
            # In float64, neither a threshold nor a sum of masked scores overflows.
            return self._oriented(fast.scores(x.sub_(mean).div_(std) if is_normalised else x, rows).double())

        return fast._replace(scores=scores)

    def lower(self) -> Network:
        """A sensitive model that is too large, or whose network fails the check, is left to sampling."""
        builder = Builder([len(self._mean)])
        try:
            network = self._trace(builder)
        except ModelRefusedError as error:
            if builder.is_sensitive:
                raise UnboundableError(f"this model's products or recurrent steps ({error})") from error
            raise
        if sum(isinstance(node, Nonlinear) and node.is_sensitive for node in network.nodes) > MAX_PRODUCTS:
            raise UnboundableError(f"more than {MAX_PRODUCTS} products and powers of tensors that depend on the input")
        self._names_nodes = not network.is_sensitive  # A sensitive one is sampled where it differs, and not refused.
        try:
            self.check(self._probes, network.scores(torch.from_numpy(self._probes)).numpy(), "probe")
        except ModelRefusedError as error:
            if network.is_sensitive:
                raise UnboundableError(f"this model, since {self.disagreement}") from error
            raise
        return network

    @property
    def disagreement(self) -> str:
        """Says what a failed `check` means."""
        return f"{self._source.runtime}'s scores differ from those of exact arithmetic by more than {TOLERANCE:.2%}"

    def _traced_input(self, builder: Builder) -> Traced:
        x = builder.scale(builder.shift(builder.input, -self._mean), 1 / self._std)
        return x.reshape(self._source.input_shape)

    def _trace(self, builder: Builder) -> Network:
        scores = self._source.trace(builder, self._traced_input(builder)).reshape([-1])
        if self._threshold is not None:
            scores = builder.shift(builder.select(scores, np.array([NOTHING, 0])), [self._threshold, 0])
        return builder.finish(scores if self.sign > 0 else builder.scale(scores, -1.0))

    def check(self, x: Floats, ours: Floats, name: str = "input", start: int = 0, names_node: bool = True) -> Floats:
        """Refuse the model unless `ours` are the reference runtime's scores for `x`.

        It returns how far each score differs. Naming the node at fault takes about as long as loading the model.
        """

        def where(row: int) -> str:
            return self._first_difference(x[row]) if names_node and self._names_nodes else ""

        theirs = self.scores(x)
        if not (is_finite := np.isfinite(theirs).all(1)).all():
            raise ModelRefusedError(
                f"on {name} {start + int(is_finite.argmin())}, the scores overflow: {self._source.runtime} gets "
                f"NaN or infinity, so nothing can be certified.{where(int(is_finite.argmin()))}"
            )
        if ours.shape != theirs.shape:
            raise ModelRefusedError(
                f"noisecert reads {ours.shape[1]} scores from it, but {self._source.runtime} "
                f"gives {theirs.shape[1]}; export it again with a free batch axis"
            )
        with np.errstate(invalid="ignore"):
            differences = np.abs(ours - theirs)
        difference = differences.max(1)
        allowed = TOLERANCE * np.maximum(np.abs(ours).max(1), self._usual_size)
        if (differs := ~(difference <= allowed)).any():
            row = int(differs.argmax())
            raise ModelRefusedError(
                f"on {name} {start + row}, noisecert's scores differ from {self._source.runtime}'s by "
                f"{difference[row]:.3g}, where {allowed[row]:.3g} is allowed, so nothing can be certified."
                + (
                    where(row)
                    or " The model may mix the inputs of a batch, or overflow or lose precision at this input"
                )
            )
        return np.asarray(differences)

    def _first_difference(self, x: Floats) -> str:
        """Gives "" if the runtime cannot show its nodes' results, as when together they are past its memory limit."""
        prober = Prober([len(x)])
        with suppress(ModelRefusedError), np.errstate(all="ignore"):
            steps = self._source.intermediates(prober, self._traced_input(prober), (x - self._mean) / self._std)
            return first_difference(prober, steps, x, TOLERANCE)
        return ""

    def doubts(self, scores: Floats, differences: Floats, deciding: Floats | None) -> Floats:
        """Gives how far the model as deployed may get each score wrong, from the differences that `check` found.

        `deciding` are each input's two scores, the lower first, that the stripped steps must keep apart in float32.
        """
        if deciding is None and self.outputs.head == "plain":  # A regressor's outputs may be in different units.
            return differences
        doubts = differences.max(1)
        if deciding is not None:
            doubts = doubts + (self._resolution(*deciding.T) + self._blur(scores, *deciding.T)) / 2
        return np.asarray(doubts[:, None])

    def _resolution(self, low: Floats, high: Floats) -> Floats | float:
        """Gives the least gap between these scores that the stripped steps keep in float32."""
        if not self._source.ends_in_sigmoid or self._threshold is not None:
            return FLOAT32_STEP if self._source.ends_in_softmax or self._source.ends_in_sigmoid else 0.0
        return np.asarray(FLOAT32_STEP * np.cosh(np.minimum(np.abs(np.clip(0, low, high)), 700)))

    def _blur(self, scores: Floats, low: Floats, high: Floats) -> Floats | float:
        """A softmax subtracts the highest output, which blurs the lowest ones and then ties them."""
        if not self._source.ends_in_softmax:
            return 0.0
        below = scores.max(1) - high if self.sign > 0 else low - scores.min(1)
        return np.where(below < _SOFTMAX_RANGE, FLOAT32_STEP * below, np.inf)

    def _oriented(self, raw: Tensor) -> Tensor:
        if self._threshold is not None:
            raw = torch.cat([torch.full_like(raw, self._threshold), raw], dim=1)
        return self.sign * raw

    def _raw_scores(self, x: Floats) -> Floats:
        return self._source.run((x - self._mean) / self._std)


def _check_only_readings_change(source: Source, mean: Floats, std: Floats) -> None:
    for place, kind in enumerate(source.meaning.column_kinds or ()):
        if (kind.role == "category" or kind.blank_numbers) and (mean[place], std[place]) != (0, 1):
            raise ModelRefusedError(
                f"the option normalize would change {listed_names([place], source.meaning.features or ())}, where "
                "the model looks for exact values; give a mean of 0 and a std of 1 there"
            )


def _probes(size: int) -> Floats:
    """Inputs of the sizes and signs that models are usually given."""
    generator = np.random.default_rng(0)
    signed = generator.standard_normal((4, size))
    positive = generator.random((4, size))
    return np.concatenate([signed, 0.1 * signed[::-1], positive]).astype(np.float32).astype(np.float64)
