"""A module whose code is trusted, and is run as it stands."""

import copy
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import torch
from torch import Tensor, nn

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Builder, Shape, Traced
from noisecert.network.device import full_precision
from noisecert.readers.meaning import Meaning
from noisecert.readers.pytorch.batches import CPU, Batches, stacked
from noisecert.readers.pytorch.head import candidates, several_outputs
from noisecert.readers.pytorch.program import Program
from noisecert.readers.pytorch.recorder import named_outputs
from noisecert.readers.pytorch.refusals import refusing
from noisecert.readers.pytorch.runtime import RUNTIME, count_scores, doubt_of_shape
from noisecert.readers.pytorch.signature import input_type
from noisecert.readers.source import Source, UnboundableError
from noisecert.schemas.model import ModelOptions

_ELEMENTS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Opaque:
    module: nn.Module
    shape: Shape
    dtype: torch.dtype

    def check_match(self, program: Program) -> None:
        """Refuse a program that does not give what the module gives, to inputs alone and in a batch."""

        def joined(outputs: dict[str, Tensor], count: int) -> Tensor:
            return torch.cat([each.reshape(count, -1).double() for each in outputs.values()], 1)

        theirs = self._in_batches(Batches(lambda x: joined(self._outputs(x), len(x)), self.shape, self.dtype, 1))
        ours = Batches(lambda x: joined(program.run(x), 1), self.shape, self.dtype, 1)
        probes = ours.probes(4)
        if not ours.agree(ours(probes), theirs(probes)):
            raise ModelRefusedError("its operators, as recorded, give other scores")

    def source(self, options: ModelOptions, notes: list[str], obstacle: str) -> Source:
        def trace(builder: Builder, x: Traced) -> NoReturn:
            raise UnboundableError(obstacle)

        failure = f"it does not run on an input of shape {list(self.shape)}; check the option input_shape"
        with refusing(failure), full_precision(CPU):
            outputs = self._outputs(torch.zeros(1, *self.shape, dtype=self.dtype))
        name, *others = candidates(outputs, options.output)
        if others:
            raise several_outputs(outputs)
        if not outputs[name].is_floating_point():
            raise ModelRefusedError("its output is not a tensor of real scores; make it end at its logits")
        shape = tuple(outputs[name].shape)
        if (count := count_scores(shape, 1)) == 1:
            meaning = Meaning(
                why_no_classes="its single output could be a logit or a probability; set the option threshold"
            )
        else:
            meaning = Meaning(why_no_classes=doubt_of_shape(shape, count, 1))
        alone = self._scores(name, is_stacked=False)
        self._in_batches(alone).check_independence()
        # Never as one batch: a branch on the data would be taken for all of its inputs at once.
        is_stacked = alone.matches(self._scores(name, is_stacked=True))

        def on_device(device: torch.device) -> Batches | None:
            with suppress(RuntimeError):
                return replace(self, module=copy.deepcopy(self.module).to(device))._scores(name, is_stacked)
            return None

        run = self._scores(name, is_stacked).run
        kind = input_type(self.dtype)
        return Source(
            self.shape, trace, run, RUNTIME, notes=notes, on_device=on_device, meaning=meaning, input_type=kind
        )

    def _outputs(self, x: Tensor) -> dict[str, Tensor]:
        return named_outputs(self.module(x))

    @property
    def _at_once(self) -> int:
        return max(4, _ELEMENTS_AT_ONCE // math.prod(self.shape))

    def _scores(self, name: str, is_stacked: bool) -> Batches:
        alone = Batches(lambda x: self._outputs(x)[name], self.shape, self.dtype, 1)
        forward = partial(stacked, alone.forward, (1, *self.shape))
        return replace(alone, forward=forward, most=self._at_once) if is_stacked else alone

    def _in_batches(self, alone: Batches) -> Batches:
        """Some modules take only a batch of 1."""
        together = replace(alone, most=self._at_once)
        probes = alone.probes(3)
        with suppress(ModelRefusedError):
            if together(probes).shape == alone(probes).shape:
                return together
        return alone
