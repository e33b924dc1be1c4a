import json

import numpy as np

import noisecert
from tests.support.files import ZOO, needs_zoo
from tests.support.sweeps import sweep

METHODS = ["crown", "proven", "i-proven", "sharp"]


@needs_zoo
def test_mean_radii_match_the_float64_reference():
    """Every third entry still has each network and each kind of question."""
    ratios, step, count = {}, sweep(quick=3, full=1), sweep(quick=2, full=None)
    for number, entry in enumerate(json.loads((ZOO / "reference.json").read_text())[::step]):
        x = np.load(ZOO / "inputs" / entry["file"].replace(".onnx", ".npy"))[:count]
        methods = [method for method in METHODS if method in entry["radii"]]
        options = {"noise": entry["distribution"], "target": entry["target"], "q": entry["q"]}
        for summary in noisecert.certify(ZOO / entry["file"], x, methods=methods, **options).summary:
            ratios[number, summary.method] = summary.mean_radius / np.mean(entry["radii"][summary.method][:count])
    assert min(ratios.values()) >= 0.98
    assert max(ratio for (_, method), ratio in ratios.items() if method != "sharp") <= 1.03
