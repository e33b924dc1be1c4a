"""AdamW through torch's functional form. Its optimiser classes import the compiler, which takes a second or two."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Takes the steps of `torch.optim.AdamW`, with its default betas and epsilon."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float = 0, fused: bool | None = None) -> None:
        self._weights = list(weights)
        self._weight_decay = weight_decay
        self._fused = fused
        self.moments: dict[int, dict[str, Tensor]] = {}
        """By each weight's place, as in the `state` of torch's optimisers. Checkpoints hold this form."""

    def restore(self, moments: Mapping[int, Mapping[str, Tensor]]) -> None:
        for place, saved in moments.items():
            self.moments[place] = _fresh(self._weights[place], self._fused)
            for name, tensor in self.moments[place].items():
                tensor.copy_(saved[name])

    def zero_grad(self) -> None:
        for weight in self._weights:
            weight.grad = None

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Moves the weights that have a gradient."""
        gradients = {place: weight.grad for place, weight in enumerate(self._weights) if weight.grad is not None}
        for place in gradients:
            if place not in self.moments:
                self.moments[place] = _fresh(self._weights[place], self._fused)
        adam(
            params=[self._weights[place] for place in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self.moments[place]["exp_avg"] for place in gradients],
            exp_avg_sqs=[self.moments[place]["exp_avg_sq"] for place in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self.moments[place]["step"] for place in gradients],
            fused=self._fused,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )


def _fresh(weight: Tensor, fused: bool | None) -> dict[str, Tensor]:
    # Only the fused kernel wants the count of steps on the weight's device.
    step = torch.zeros((), dtype=torch.float32, device=weight.device if fused else "cpu")
    return {"step": step, "exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
