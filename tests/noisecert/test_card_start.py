"""What happens when a card is first asked for, and the settings under which it computes."""

import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from noisecert.errors import UnusableDeviceError
from noisecert.network import cards
from noisecert.network.device import choose_device, full_precision
from tests.support.card import CARD, needs_card, on_each_card

CPU = torch.device("cpu")
OLD_CARD = torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nCompile with")
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update your GPU")
BUSY = torch.AcceleratorError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
FULL = torch.AcceleratorError("CUDA error: out of memory")
BACKENDS = torch.backends
SETTINGS = [BACKENDS.cudnn, BACKENDS.cuda.matmul, BACKENDS.cudnn.conv, BACKENDS.cudnn.rnn, BACKENDS.mkldnn.matmul]


@pytest.fixture
def listed(monkeypatch):
    """A driver that lists one card for each entry: the error of its first kernel, or a factor for its results."""
    outcomes = []

    def try_kernels(device, on_host=cards._try_kernels):
        outcome = outcomes[device.index] if device.type == "cuda" else 1
        if isinstance(outcome, Exception):
            raise outcome
        return [outcome * each for each in on_host(CPU)]

    def properties(card):
        if outcomes[card.index] is OLD_DRIVER:
            raise OLD_DRIVER
        return SimpleNamespace(name="Tesla V100", major=7, minor=0)

    monkeypatch.setattr(cards, "_try_kernels", try_kernels)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", outcomes.__len__)
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    cards.open_card.cache_clear()
    yield outcomes
    cards.open_card.cache_clear()


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (OLD_CARD, r"Tesla V100, compute capability 7\.0\) cannot compute: .*no kernel image.* capability 7\.5 to 12"),
        (OLD_DRIVER, r"^cuda:0 cannot compute: .*too old \(found version 12040\)\. torch .* CUDA 13\.0.* driver 580 "),
        (BUSY, "busy or unavailable"),
        (FULL, "out of memory. Stop what fills it"),
        (0, "gives wrong sums"),
    ],
)
def test_a_card_that_cannot_compute_is_refused_by_name_and_left_out_by_auto(listed, caplog, outcome, message):
    listed.append(outcome)
    with pytest.raises(UnusableDeviceError, match=message) as refusal:
        choose_device("cuda")
    assert choose_device("auto") == CPU
    assert str(refusal.value) in caplog.text
    listed.append(1)
    assert choose_device("auto") == torch.device("cuda", 1)
    assert cards.card_faults() == [str(refusal.value), None]
    listed[0] = 1
    assert choose_device("cuda") == CARD


@on_each_card
def test_a_card_that_works_passes(card):
    cards.open_card.cache_clear()
    with card() as device:
        assert choose_device(device) == device


@pytest.mark.skipif(not hasattr(BACKENDS, "python_native"), reason="this torch has only built kernels")
@pytest.mark.filterwarnings("ignore:Warning only once")
def test_no_operator_of_a_card_goes_to_triton(listed):
    from torch._native import registry

    listed.append(1)
    BACKENDS.python_native.enable_dispatch_keys("CUDA")
    as_tritons = SimpleNamespace(dsl_name="triton", op_symbol="bmm", dispatch_key="CUDA")
    assert registry._filter_state.check_enabled(as_tritons)
    choose_device("cuda")
    assert not registry._filter_state.check_enabled(as_tritons)


@pytest.mark.gpu
@needs_card
def test_training_needs_no_c_compiler(tmp_path):
    code = "import noisecert, numpy; x = numpy.eye(8); noisecert.train(x, [0, 1] * 4, epsilon=0.1, device='cuda')"
    without = {"CC": str(tmp_path / "absent"), "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | without, check=True)


def all_switches():
    def read(switch):
        try:
            return switch()
        except RuntimeError:
            return "raises"

    older = [lambda: BACKENDS.cudnn.allow_tf32, lambda: BACKENDS.cuda.matmul.allow_tf32]
    return [*map(read, [*older, torch.get_float32_matmul_precision]), *(each.fp32_precision for each in SETTINGS)]


def test_tf32_is_off_and_can_be_read_whatever_the_caller_set_which_is_then_given_back():
    off = [False, False, "highest", *["ieee"] * len(SETTINGS)]
    newer = ["ieee", "tf32"]
    with full_precision(CPU):  # It also gives the other tests their settings back.
        for cudnn, matmul, *precisions in itertools.product([True, False], ["highest", "high"], *[newer] * 4):
            BACKENDS.cudnn.allow_tf32 = cudnn
            torch.set_float32_matmul_precision(matmul)
            for setting, precision in zip(SETTINGS[:4], precisions, strict=True):
                setting.fp32_precision = precision
            before = all_switches()
            with full_precision(CPU):
                assert all_switches() == off
                with BACKENDS.cudnn.flags(enabled=False):  # Models do this around a layer that cuDNN cannot run.
                    pass
                assert all_switches() == off
            assert all_switches() == before


@pytest.mark.gpu
@needs_card
@pytest.mark.parametrize(
    ("kind", "sizes", "shape"),
    [(nn.Linear, (256, 256), [256]), (nn.Conv2d, (64, 64, 3), [64, 16, 16]), (nn.LSTM, (256, 256), [8, 256])],
    ids=["dense", "convolution", "recurrent"],
)
def test_a_card_computes_in_true_float32_whatever_the_caller_allowed(kind, sizes, shape):
    if torch.cuda.get_device_capability(CARD) < (8, 0):
        pytest.skip("this card has no TF32")
    torch.manual_seed(0)
    layer = kind(*sizes)
    x = torch.randn(256, *shape)

    def first_output(device, dtype):
        return layer.to(device, dtype)(x.to(device, dtype))[0].cpu().double()

    with full_precision(CARD):  # It gives the other tests their settings back.
        exact = first_output("cpu", torch.float64)
        BACKENDS.cudnn.allow_tf32 = True
        torch.set_float32_matmul_precision("high")
        rough = first_output(CARD, torch.float32)
        with full_precision(CARD):
            ours = first_output(CARD, torch.float32)
    assert (ours - exact).norm() < 1e-5 * exact.norm() < (rough - exact).norm()
