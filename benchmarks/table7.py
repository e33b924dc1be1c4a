"""The paper's Table 7, over HTTP, with each sampled radius checked by independent draws through onnxruntime."""

from pathlib import Path

import numpy as np
import onnxruntime
from scipy.stats import binom

from benchmarks.common import mnist, parser, print_machine, print_table, service
from noisecert.schemas.base import Floats
from noisecert.schemas.job import Job
from noisecert.schemas.results import Row

IMAGES = [0, 1, 2, 3, 4, 5, 6, 9]
QS = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2]
PAPER = {
    "proven": [0.0202, 0.0204, 0.0206, 0.0208, 0.0211],
    "i-proven": [0.0492, 0.0526, 0.0569, 0.0624, 0.0699],
    "monte-carlo": [0.1753, 0.1889, 0.2071, 0.2381, 0.2922],
}
_BLOCK = 10_000


def independent_failures(model: Path, x: Floats, row: Row, draws: int) -> int:
    session = onnxruntime.InferenceSession(model)
    generator = np.random.default_rng([7, row.input])
    failures = 0
    for start in range(0, draws, _BLOCK):
        unit = 2 * generator.random((min(_BLOCK, draws - start), len(x)), dtype=np.float32) - 1
        scores = session.run(None, {session.get_inputs()[0].name: x.astype(np.float32) + (row.epsilon or 0) * unit})[0]
        failures += int((scores[:, row.rival] >= scores[:, row.prediction]).sum())
    return failures


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--model", type=Path, required=True, help="the 784-20-20-10 network of Weng et al.")
    flags.add_argument("--least-sampled-q", type=float, default=1e-4)
    asked = flags.parse_args()
    x = mnist(asked.data, "test")[0][IMAGES].reshape(len(IMAGES), -1) - 0.5
    print_machine(asked.device)

    jobs = {}
    sampled_qs = [q for q in QS if q >= asked.least_sampled_q]
    with service(asked.device) as http:
        model = http.post("/models", files={"file": asked.model.read_bytes()}).json()["id"]
        for method in ("crown", *PAPER):
            qs = sampled_qs if method == "monte-carlo" else QS
            request = {"model": model, "inputs": x.tolist(), "methods": [method], "q": qs, "target": "runner-up"}
            jobs[method] = Job.model_validate(http.post("/certify", json=request).json())

    table = []
    for method, job in jobs.items():
        means = {entry.q: f"{entry.mean_radius:.4f}" for entry in job.summary or []}
        seconds = sum(row.seconds for row in job.results)
        table.append([f"`{method}`", *(means.get(q, means.get(0, "–")) for q in QS), f"{seconds:.2f}"])
        if method in PAPER:
            table.append(["the paper's", *(f"{radius:.4f}" for radius in PAPER[method]), ""])
    print_table(["Q", *(f"{q:.0e}" for q in QS), "seconds"], table)

    for q in sampled_qs:
        draws = round(50 / q)
        rows = [row for row in jobs["monte-carlo"].results if row.q == q]
        worst = max(independent_failures(asked.model, x[row.input], row, draws) for row in rows)
        verdict = "CONTRADICTED" if binom.sf(worst - 1, draws, q) < 1e-4 else "not contradicted"
        print(f"Q = {q:g}: at most {worst / draws:.2g} of {draws:,} independent draws failed; {verdict}")


if __name__ == "__main__":
    main()
