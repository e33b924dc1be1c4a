import copy

import pytest
import torch

from noisecert.network.adam import Adam


def learn(weights, steps, step, zero_grad):
    """The second weight has a gradient at every other step, and the third never has one."""
    for number in steps:
        zero_grad()
        sum((weight**3).sin().sum() for weight in weights[: 1 + number % 2]).backward()
        step(0.1 / (1 + number))


@pytest.mark.parametrize(("weight_decay", "fused"), [(0, None), (0.1, True)])
@pytest.mark.parametrize("resumed_at", [0, 3])
def test_it_takes_torchs_steps_from_the_start_or_from_torchs_state(weight_decay, fused, resumed_at):
    theirs = [torch.linspace(-1, 2, size).requires_grad_() for size in (5, 3, 2)]
    reference = torch.optim.AdamW(theirs, weight_decay=weight_decay, fused=fused)

    def step(rate):
        reference.param_groups[0]["lr"] = rate
        reference.step()

    learn(theirs, range(resumed_at), step, reference.zero_grad)
    ours = copy.deepcopy(theirs)
    optimiser = Adam(ours, weight_decay, fused)
    optimiser.restore(reference.state_dict()["state"])
    learn(theirs, range(resumed_at, 8), step, reference.zero_grad)
    learn(ours, range(resumed_at, 8), optimiser.step, optimiser.zero_grad)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    torch.testing.assert_close(optimiser.moments, reference.state_dict()["state"], rtol=0, atol=0)
