"""A card makes the host's draws, so all that `test_draws.py` shows of the laws holds there too."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from benchmarks.tiny_noises import DRAWN_LAWS, FORMS, random_noise
from noisecert.network.device import full_precision
from noisecert.noise import LAWS
from noisecert.noise.bits import Portable, RandomBits
from noisecert.noise.restricted import only_on
from noisecert.sampling import card_bits
from noisecert.sampling.blocks import MOST_CARD_DRAWS, blocks_of
from noisecert.sampling.card_bits import LEAST_CARD_WORDS, CardBits, computed_words, next_words
from noisecert.sampling.draws import Stream, normals
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.noise import Noise
from tests.support.card import CARD, on_each_card, pretended_card


def source_at(state, increment):
    source = np.random.PCG64DXSM(0)
    source.state = {**source.state, "state": {"state": state, "inc": increment}}
    return source


def assert_same_draws(law, width, card, count, start):
    """Errors are relative to a draw's largest number, since a cosine near 0 has few digits."""
    expected = Stream(3, 1).fill(torch.empty(count, width), law, start)
    with card() as device, full_precision(device):
        drawn = Stream(3, 1).fill(torch.empty(count, width, device=device), law, start).cpu()
    assert ((drawn - expected).abs() <= 1e-5 * (1 + expected.abs().amax(1, keepdim=True))).all()


@on_each_card
@pytest.mark.parametrize("state", [0, 2**128 - 1, 2**127 + 2**63, 2**64 - 1, 3**80])
def test_a_card_computes_numpys_words_bit_for_bit(card, state):
    ours, numpys = (source_at(state, 2**128 - 1 - 2 * (state % 7**40)) for _ in range(2))
    with card() as device:
        for count in (1, 5, 2**16, 2**17 + 3, 2):
            words = computed_words(ours, count, device).cpu().numpy()
            np.testing.assert_array_equal(words.view(np.uint64), numpys.random_raw(count))


@on_each_card
def test_a_card_passes_its_own_check_and_so_leaves_the_host_idle(card):
    class Idle(np.random.PCG64DXSM):
        random_raw = None

    with card() as device:
        assert next_words(Idle(0), LEAST_CARD_WORDS, device).device == device


def test_a_device_that_computes_other_words_gets_the_hosts(monkeypatch, caplog):
    monkeypatch.setattr(card_bits, "_top_bits", lambda words, count: words >> (64 - count))
    words = next_words(np.random.PCG64DXSM(5), LEAST_CARD_WORDS, torch.device("cpu", 1))
    np.testing.assert_array_equal(words.numpy().view(np.uint64), np.random.PCG64DXSM(5).random_raw(LEAST_CARD_WORDS))
    assert "the host makes them" in caplog.text


@on_each_card
@pytest.mark.parametrize("additions", [[], ["dropout", "clip"]], ids=["plain", "damaged"])
@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_noise_has_the_hosts_draws(card, form, additions):
    noise = random_noise(np.random.default_rng(1), form, [9], additions).asked
    fitted = FittedNoise(Noise.model_validate(noise), [9])
    is_drawn = form.law in DRAWN_LAWS
    assert isinstance(fitted.law.fill, Portable) == is_drawn
    for law in (fitted.law, only_on(fitted.law, np.arange(9) % 2 == 0)):
        assert_same_draws(law, fitted.effects.width, card, *((15_001, 10**11 + 1) if is_drawn else (50, 3)))


@on_each_card
def test_a_law_that_is_written_for_numpy_is_drawn_on_the_host(card):
    def fill(out, bits, first):
        out[:] = np.sign(bits.halves(first, len(out)))

    assert_same_draws(replace(LAWS["uniform"], fill=fill), 3, card, 100, 7)


def test_draws_do_not_depend_on_the_cards_memory():
    drawn = []
    for memory in (2**20, 2**30):
        with pretended_card(memory) as device:
            drawn.append(Stream(0, 1).fill(torch.empty(20_001, 5, device=device), LAWS["gaussian"], 3).cpu())
    assert torch.equal(*drawn)


@on_each_card
@pytest.mark.parametrize(
    ("name", "tail"),
    [("gaussian", stats.rayleigh.sf), ("laplace", stats.expon.sf), ("student-t", lambda r: (1 + r**2 / 4) ** -2)],
)
def test_a_card_draws_the_tails_exactly_down_to_1e_16(card, name, tail):
    chances = np.geomspace(0.5, 1e-16, 40)

    class Chosen(CardBits):
        def words(self, first, count):
            return torch.tensor((chances * 2**63).astype(np.int64), device=self._device)

        def halves(self, first, count):
            return torch.zeros(count, dtype=torch.int32, device=self._device)

    step = 2 if name == "gaussian" else 1
    with card() as device:
        out = torch.empty(step * len(chances), device=device)
        LAWS[name].fill(out, Chosen(0, 1, device), 0)
        sizes = out[::step].abs().cpu().double().numpy()
    np.testing.assert_allclose(tail(sizes), chances, rtol=1e-3)


@on_each_card
def test_a_generator_goes_on_as_it_would_on_the_host(card):
    ours, hosts = (RandomBits(0, 1).generator(2) for _ in range(2))
    for generator in (ours, hosts):
        generator.integers(10, dtype=np.int32)  # It holds the other half of that word.
    with card() as device:
        drawn = normals(ours, 10_001, 7, device).cpu()
    np.testing.assert_allclose(drawn, normals(hosts, 10_001, 7), atol=1e-5)
    assert ours.permutation(50).tolist() == hosts.permutation(50).tolist()


def test_a_cards_blocks_grow_with_the_draws_number_however_they_are_sliced():
    sizes = [len(block) for block in blocks_of(range(2**23), MOST_CARD_DRAWS, CARD)]
    assert (sizes[:4], sizes[-1], sum(sizes)) == ([1024, 1024, 2048, 4096], 2**20, 2**23)
    later = range(5_000_000, 5_300_000)
    assert list(blocks_of(later, MOST_CARD_DRAWS, CARD)) == [later]
    assert list(blocks_of(range(3, 12), 4, torch.device("cpu"))) == [range(3, 7), range(7, 11), range(11, 12)]
