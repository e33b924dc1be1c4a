"""Damaged files end in a result or a refusal. `NOISECERT_FUZZ_ROUNDS` makes the run longer."""

import json
import os
import random
from collections import Counter

import pytest
from torch import nn

import noisecert
from tests.support.sweeps import sweep
from tests.support.torch_files import CNN_LAYERS, SHAPE, Custom, cnn, exported, inputs, members, saved, zipped

ROUNDS = int(os.environ.get("NOISECERT_FUZZ_ROUNDS", sweep(quick=20, full=40)))
ODD_VALUES = [0, 1, 2, 3, -1, -7, 2**31, 2**70, 0.5, 1e300, float("nan"), True, None, "", "x", [], [0], {}]


def branching():
    def forward(m, x):
        pooled = nn.functional.avg_pool2d(m.conv(x).tanh() + x, 3, 2, 1)
        return (m.net(x) + pooled.permute(0, 2, 3, 1).reshape(x.size(0), -1)[:, 2:6]).softmax(1)

    return Custom(forward, net=cnn(), conv=nn.Conv2d(2, 2, 3, padding=1, groups=2))


def with_changed_bytes(content, chance):
    changed = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(changed))
        changed[at] = chance.choice([chance.randrange(256), changed[at] ^ 1, 0, 255])
    return bytes(changed)


def places(node):
    """Each container and key in a JSON document, but for the parts that only describe it."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []:
        if key not in ("metadata", "tensor_values"):
            yield node, key
            yield from places(node[key])


def with_changed_json(content, chance):
    everywhere = list(places(document := json.loads(content)))
    node, key = chance.choice(everywhere)
    alike = [other[at] for other, at in everywhere if at == key]
    node[key] = json.loads(json.dumps(chance.choice(chance.choice([alike, ODD_VALUES]))))
    return json.dumps(document).encode()


def mutated(content, chance):
    """Mostly inside a sound zip, since its checksums would catch the rest."""
    if not content.startswith(b"PK") or chance.random() < 0.1:
        return with_changed_bytes(content, chance)
    files = members(content)
    structural = [name for name in files if name.endswith(("data.pkl", "model.json", "weights_config.json"))]
    name = chance.choice(structural if chance.random() < 0.85 else list(files))
    change = with_changed_json if name.endswith(".json") else with_changed_bytes
    return zipped(files | {name: change(files[name], chance)})


WITH_LAYERS = {"architecture": CNN_LAYERS, "input_shape": SHAPE}
ORIGINALS = {
    "pt2": (lambda: exported(branching(), batch=2), {}),
    "pt2 with a free batch": (lambda: exported(branching(), batch="free", decompose=True), {}),
    "Sequential": (lambda: saved(cnn()), {"input_shape": SHAPE}),
    "checkpoint": (lambda: saved({"epoch": 1, "model": cnn().state_dict()}), WITH_LAYERS),
    "old state_dict": (lambda: saved(cnn().state_dict(), _use_new_zipfile_serialization=False), WITH_LAYERS),
}


@pytest.mark.filterwarnings("ignore:invalid escape")
@pytest.mark.parametrize("kind", ORIGINALS)
def test_a_mutated_file_is_certified_or_refused(kind):
    make, options = ORIGINALS[kind]
    original, outcomes = make(), Counter()
    for seed in range(ROUNDS):
        try:
            model = noisecert.load(mutated(original, random.Random(seed)), **options)
            noisecert.certify(model, inputs(1, model.input_shape), epsilon=0.01, q=0.1, samples=100)
            outcomes["result"] += 1
        except noisecert.NoisecertError:
            outcomes["refusal"] += 1
        except Exception as error:
            raise AssertionError(f"mutation {seed} crashed") from error
    assert set(outcomes) == {"result", "refusal"}
