"""One epoch of training at a time. An epoch depends on the plan, the data and the last checkpoint alone."""

import math
from collections.abc import Iterator
from io import BytesIO

import numpy as np
import torch
from torch import Tensor, nn

from noisecert import progress, slices
from noisecert.errors import DivergedError, UnavailableError
from noisecert.network.adam import Adam
from noisecert.network.memory import memory_budget, within_memory
from noisecert.schemas.schedule import Stage, stage
from noisecert.schemas.training import Epoch
from noisecert.schemas.training_plan import Examples, TrainingPlan
from noisecert.training import outcome
from noisecert.training.losses import Losses
from noisecert.training.margins import MarginBounds
from noisecert.training.network import new_network
from noisecert.training.regions import Entrance

_FORMAT = 1
_WATCHED_INPUTS = 1000
_BYTES_PER_ENTRY = 8


class Trainer:
    def __init__(self, plan: TrainingPlan, training: Examples, validation: Examples | None, device: torch.device):
        self.plan = plan
        self._device = device
        self._entrance = Entrance(plan, device)
        self._x, self._labels = _tensors(training)
        watched = np.random.default_rng(0).permutation(len(training.x))[:_WATCHED_INPUTS]
        self._watched = _tensors(Examples(training.x[watched], training.labels[watched]))
        self._validation = None if validation is None else _tensors(validation)
        self._measured = self._validation or self._watched
        self.restore(None)

    def restore(self, checkpoint: bytes | None) -> None:
        """Go back to a checkpoint, or to the start."""
        self.network = new_network(self.plan).to(self._device)
        self._optimiser = Adam(self.network.parameters(), self.plan.options.weight_decay, fused=True)
        if checkpoint is not None:
            saved = torch.load(BytesIO(checkpoint), map_location="cpu", weights_only=True)
            if saved["format"] > _FORMAT:
                raise UnavailableError("the checkpoint is from a newer version; upgrade noisecert")
            self.network.load_state_dict(saved["network"])
            self._optimiser.restore(saved["moments"])

    def checkpoint(self) -> bytes:
        content = BytesIO()
        moments = self._optimiser.moments
        torch.save({"format": _FORMAT, "network": self.network.state_dict(), "moments": moments}, content)
        return content.getvalue()

    def run_epoch(self, epoch: int) -> Epoch:
        began = slices.clock()
        options = self.plan.options
        seed = int(np.random.SeedSequence([options.seed, epoch]).generate_state(1)[0])
        generator = torch.Generator().manual_seed(seed)
        total = 0.0
        batches = torch.randperm(len(self._x), generator=generator).split(options.batch_size)
        for number, batch in enumerate(batches):
            progress.report(number / len(batches))
            now = stage(options, epoch - 1 + (number + 1) / len(batches))
            total += len(batch) * self.step(self._x[batch], self._labels[batch], now, generator)
            if not math.isfinite(total):
                raise _diverged(self.plan, epoch)
        if not all(weights.isfinite().all() for weights in self.network.parameters()):
            raise _diverged(self.plan, epoch)
        clean, certified = within_memory(self._accuracies, self._device)
        return Epoch(
            epoch=epoch,
            **now._asdict(),
            loss=total / len(self._x),
            clean_accuracy=clean,
            certified_accuracy=certified,
            seconds=max(0.0, slices.clock() - began),
            training_inputs=len(self._x),
            validation_inputs=len(self._validation[0]) if self._validation else 0,
            measured_inputs=len(self._measured[0]),
            test_epsilon=options.measured_epsilon,
            test_q=options.test_q,
        )

    def warning(self) -> str | None:
        """What to tell a user who would take the network as it is now, if it has not learnt."""
        span = float(self._x.max() - self._x.min())
        validation = self._validation and self._answers(*self._validation)
        return outcome.warning(self.plan, len(self._x), span, self._answers(*self._watched), validation)

    def step(self, x: Tensor, labels: Tensor, now: Stage, generator: torch.Generator) -> float:
        """Learn from one batch, and give its mean loss."""
        losses = Losses(self.plan, self.network, self._entrance)

        def gradient() -> float:
            self._optimiser.zero_grad()
            total = torch.zeros((), device=self._device)
            for part, its_labels in self._parts(x, labels, has_rows=now.beta < 1):
                loss = losses.of(part, its_labels, now, generator).sum() / len(x)
                loss.backward()
                total += loss.detach()
            return float(total)

        with torch.enable_grad():
            loss = within_memory(gradient, self._device)
        if self.plan.options.grad_clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.plan.options.grad_clip)
        self._optimiser.step(now.learning_rate)
        return loss

    @torch.no_grad()
    def _accuracies(self) -> tuple[float, float]:
        options = self.plan.options
        counts = torch.zeros(2, dtype=torch.long, device=self._device)
        for x, labels in self._parts(*self._measured, has_rows=True):
            region = self._entrance.region(x, options.measured_epsilon)
            bounds = MarginBounds(self.network, self.plan.chain, region, labels)
            margins = torch.fmin(bounds.by_intervals(), bounds.by_rows(options.test_q / (self.plan.classes - 1)))
            is_right = self.network(region.clean).argmax(1) == labels
            counts += torch.stack([is_right.sum(), (is_right & (margins < 0).all(1)).sum()])
        clean, certified = counts.tolist()
        return clean / len(self._measured[0]), certified / len(self._measured[0])

    @torch.no_grad()
    def _answers(self, x: Tensor, labels: Tensor) -> outcome.Answers:
        def predict() -> Tensor:
            parts = self._parts(x, labels, has_rows=False)
            return torch.cat([self.network(self._entrance.clean(part)).argmax(1) for part, _ in parts])

        return outcome.Answers(within_memory(predict, self._device).cpu().numpy(), labels.numpy())

    def _parts(self, x: Tensor, labels: Tensor, has_rows: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """Of a batch, on the device, each small enough for the memory budget."""
        classes = self.plan.classes
        values = sum(math.prod(link.before) for link in self.plan.chain)
        entries = values * (classes + 4 if has_rows else 4) + classes * (classes + self.plan.chain[-1].before[0])
        size = max(1, memory_budget(self._device) // (_BYTES_PER_ENTRY * entries))
        parts = math.ceil(len(x) / size)
        pieces = (each.to(self._device).tensor_split(parts) for each in (x, labels))
        for part, its_labels in zip(*pieces, strict=True):
            progress.between_steps()
            yield part, its_labels


def _tensors(examples: Examples) -> tuple[Tensor, Tensor]:
    return torch.tensor(examples.x, dtype=torch.float32), torch.tensor(examples.labels)


def _diverged(plan: TrainingPlan, epoch: int) -> DivergedError:
    clipping = "" if plan.options.grad_clip else "set grad_clip, such as to 0.1; "
    return DivergedError(
        f"the loss became NaN or infinite in epoch {epoch}. To prevent it: {clipping}lower learning_rate; "
        "lengthen ramp_epochs; or scale the inputs to about 0 to 1, or set normalize"
    )
