"""A fitted chain as torch layers."""

import torch
from torch import Tensor, nn

from noisecert.schemas.architecture import Conv, LeakyRelu, Linear, Pool
from noisecert.schemas.chain import Link
from noisecert.schemas.training_plan import TrainingPlan


def flat(values: Tensor) -> Tensor:
    """With channels last, as the fastest convolutions keep them, so that nothing is copied."""
    return values.movedim(1, -1).flatten(1)


class Flatten(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return flat(values)


_PLAIN = {
    layer.__name__.lower(): layer for layer in (Flatten, nn.ReLU, nn.ReLU6, nn.Sigmoid, nn.Tanh, nn.ELU, nn.Softplus)
}
_Kinds = dict[int, type[nn.Module]]
_CONVOLUTIONS: _Kinds = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}
_POOLS: dict[str, _Kinds] = {
    "max_pool": {1: nn.MaxPool1d, 2: nn.MaxPool2d, 3: nn.MaxPool3d},
    "avg_pool": {1: nn.AvgPool1d, 2: nn.AvgPool2d, 3: nn.AvgPool3d},
}


def new_network(plan: TrainingPlan) -> nn.Sequential:
    """On the CPU, with torch's usual first weights. They depend on the plan's seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(plan.options.seed)
        network = nn.Sequential(*map(_module, plan.chain)).float()
    for weights in network.parameters():
        if weights.ndim == 4:
            weights.data = weights.data.to(memory_format=torch.channels_last)
    return network


def _module(link: Link) -> nn.Module:
    layer = link.layer
    axes = len(link.before) - 1
    if isinstance(layer, Linear):
        return nn.Linear(link.before[0], link.after[0])
    if isinstance(layer, Conv):
        window = map(link.setting, ("kernel", "stride", "padding", "dilation"))
        return _CONVOLUTIONS[axes](link.before[0], link.after[0], *window, groups=layer.groups)
    if isinstance(layer, Pool):
        return _POOLS[layer.type][axes](*(tuple(link.setting(each)) for each in ("kernel", "stride", "padding")))
    return nn.LeakyReLU(layer.slope) if isinstance(layer, LeakyRelu) else _PLAIN[layer.type]()
