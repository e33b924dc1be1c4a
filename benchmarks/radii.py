"""The deterministic methods' mean radii beside the sampled truth, and `sharp`'s time over `i-proven`'s."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import noisecert
from benchmarks.common import parser, print_machine, print_table, side_by_side
from benchmarks.truth import true_radius

Q = 0.01
DRAWS = 10_000
_ASKED = {name: {"methods": name} for name in ("crown", "proven", "i-proven", "sharp")}
_ASKED["high"] = {"methods": "sharp", "effort": "high"}


def compare(zoo: Path, file: str, noise: str, device: torch.device) -> list[str]:
    model = noisecert.load(zoo / file)
    x = np.load(zoo / "inputs" / Path(file).with_suffix(".npy"))

    def radius(name: str) -> float:
        options: dict[str, Any] = _ASKED[name]
        return noisecert.certify(model, x, q=Q, noise=noise, device=device, **options).summary[0].mean_radius or 0.0

    radii = {name: radius(name) for name in _ASKED}
    ours, theirs = side_by_side([partial(radius, "sharp"), partial(radius, "i-proven")], 3)
    truth = np.mean([true_radius(model, each, noise, Q, DRAWS, radii["sharp"]) for each in x])
    cells = [f"{value:.3g}" if value else "–" for value in (*radii.values(), truth)]
    shares = f"{radii['sharp'] / truth:.0%}, {radii['high'] / truth:.0%}"
    return [Path(file).stem, noise, *cells, shares, f"{ours / theirs:.1f}×"]


def of_reference(zoo: Path, entry: dict[str, Any], device: torch.device) -> float:
    x = np.load(zoo / "inputs" / Path(entry["file"]).with_suffix(".npy"))
    options = {"noise": entry["distribution"], "target": entry["target"], "q": entry["q"]}
    report = noisecert.certify(zoo / entry["file"], x, methods="sharp", device=device, **options)
    return float((report.summary[0].mean_radius or 0) / np.mean(entry["radii"]["sharp"]))


def main() -> None:
    flags = parser(__doc__, "--zoo")
    asked = flags.parse_args()
    print_machine(asked.device)
    entries = json.loads((asked.zoo / "reference.json").read_text())
    files = dict.fromkeys(entry["file"] for entry in entries)
    rows = [compare(asked.zoo, file, noise, asked.device) for noise in ("uniform", "gaussian") for file in files]
    methods = ["`crown`", "`proven`", "`i-proven`", "`sharp`", "`effort: high`"]
    print_table(["model", "noise", *methods, "truth", "`sharp` and `high`, of the truth", "time"], rows)
    shares = [of_reference(asked.zoo, entry, asked.device) for entry in entries]
    print(f"sharp has {min(shares):.1%} to {max(shares):.1%} of the {len(shares)} reference means.")


if __name__ == "__main__":
    main()
