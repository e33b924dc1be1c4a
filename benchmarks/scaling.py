"""How the cost grows with the values of Q and the inputs, and what HTTP adds."""

from collections.abc import Callable
from functools import partial

import numpy as np

import noisecert
from benchmarks.common import mnist, parser, peak_gigabytes, print_machine, print_table, service, side_by_side
from benchmarks.networks import plainly_trained
from noisecert.example import example_model
from noisecert.schemas.base import Floats

QS = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2]


def _in_parts(certify: Callable[[Floats], object], x: Floats, parts: int) -> None:
    for part in np.split(x, parts):
        certify(part)


def main() -> None:
    asked = parser(__doc__).parse_args()
    print_machine(asked.device)
    x = mnist(asked.data, "test")[0][:1000].copy()
    small = noisecert.load(example_model())
    large = plainly_trained("dense", asked.data, asked.device).model
    rows = []
    for name, model, few, rounds in (("example", small, 100, 5), ("dense", large, 10, 1)):
        certify = partial(noisecert.certify, model, methods="i-proven", device=asked.device)
        certify(x[:1])
        ratios = []
        for noise in ("uniform", "gaussian"):
            one, five = side_by_side([partial(certify, x[:few], q=q, noise=noise) for q in (QS[-1], QS)], 3)
            ratios.append(f"{five / one:.2f}")
        # The same thousand inputs both ways, since some cost more than others.
        hundreds, thousand = side_by_side([partial(_in_parts, certify, x, parts) for parts in (10, 1)], rounds)
        rows.append([name, *ratios, f"{thousand / hundreds:.2f} ({thousand:.3g} ms each)"])
    print_table(["network", "five Q / one, uniform", "Gaussian", "each of 1,000 inputs / each of 100"], rows)
    print(f"Peak memory: {peak_gigabytes():.2f} GB")

    with service(asked.device) as http:
        uploaded = http.post("/models", files={"file": example_model().read_bytes()}).json()["id"]
        request = {"model": uploaded, "inputs": x[:1].tolist(), "methods": ["i-proven"]}
        in_python = partial(noisecert.certify, small, x[:1], methods="i-proven", device=asked.device)
        python, over_http = side_by_side(
            [in_python, lambda: http.post("/certify", json=request).raise_for_status()], 50
        )
    print(f"One small job: {1000 * python:.0f} ms in Python, {1000 * over_http:.0f} ms over HTTP")


if __name__ == "__main__":
    main()
