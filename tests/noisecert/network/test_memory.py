import pytest
import torch

import noisecert
from noisecert.bounds.backward import Backward
from noisecert.errors import TooLargeError
from noisecert.network.memory import within_memory
from tests.support.image_networks import random_image_model

CPU = torch.device("cpu")


def test_running_out_of_memory_shrinks_the_chunks_and_changes_no_radius(monkeypatch):
    model, _, x = random_image_model(3)
    from_neurons, sizes = Backward.from_neurons, []

    def radius():
        return noisecert.certify(model, x[:1], methods="i-proven").results[0].epsilon

    def with_room_for(most):
        def limited(self, index, chunk, *rest):
            sizes.append(len(chunk.neurons))
            if len(chunk.neurons) > most:
                raise torch.OutOfMemoryError
            return from_neurons(self, index, chunk, *rest)

        return limited

    radius()  # fills the model's caches
    monkeypatch.setattr(Backward, "from_neurons", with_room_for(10**9))
    whole = radius()
    assert whole > 0
    monkeypatch.setattr(Backward, "from_neurons", with_room_for(max(sizes) // 2))
    assert radius() == pytest.approx(whole, rel=2e-3)


def test_what_never_fits_is_refused():
    with pytest.raises(TooLargeError, match="does not fit the free memory"):
        within_memory(lambda: torch.empty(2**50), CPU)


def test_other_errors_are_not_retried():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        within_memory(lambda: torch.ones(2, 3) @ torch.ones(2, 3), CPU)
