"""Radii, times and memory on other people's models, with each radius checked by draws through onnxruntime."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import noisecert
from benchmarks.common import parser, peak_gigabytes, print_machine, print_table
from benchmarks.truth import is_contradicted

METHODS = ["crown", "i-proven", "sharp", "monte-carlo"]
_UNSHOWN = ["ibp", "proven"]
Q = 0.01
CHECKING_DRAWS = 2000


def measure(folder: Path, device: torch.device, entry: dict[str, Any]) -> list[str]:
    model = noisecert.load(folder / entry["file"], decision=entry["decision"])
    x = np.load(folder / entry["inputs"])[:1]
    rows = noisecert.certify(model, x, methods=METHODS + _UNSHOWN, q=Q, device=device).results
    peak = peak_gigabytes()
    shown = rows[: len(METHODS)]
    cells = [f"{row.epsilon:.3g} in {row.seconds:.2f} s" if row.epsilon else row.status for row in shown]
    if any(row.epsilon and is_contradicted(model, x[0], row, CHECKING_DRAWS) for row in shown):
        raise SystemExit(f"sampling contradicts a radius of {entry['file']}")
    proved = {row.method: row.epsilon or 0.0 for row in rows if row.guarantee != "statistical"}
    if proved["sharp"] < max(proved.values()):
        raise SystemExit(f"sharp is below another method on {entry['file']}: {proved}")
    return [Path(entry["file"]).stem, f"{model.neurons:,}" if model.neurons else "–", *cells, f"{peak:.1f}"]


def main() -> None:
    flags = parser(__doc__, "--zoo")
    flags.add_argument("--only", default="", help="a part of the files' names")
    asked = flags.parse_args()
    entries = json.loads((asked.zoo / "manifest.json").read_text())["models"]
    print_machine(asked.device)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # a process for each, so that its peak is its own
        rows = pool.map(partial(measure, asked.zoo, asked.device), [e for e in entries if asked.only in e["file"]])
        print_table(["model", "neurons", *(f"`{method}`" for method in METHODS), "peak GB"], rows)
    print(f"{CHECKING_DRAWS:,} independent draws contradict no radius, and sharp is below no other proved one.")


if __name__ == "__main__":
    main()
