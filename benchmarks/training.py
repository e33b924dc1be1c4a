"""Training on MNIST: a short trial over HTTP, the cost of a step, and the four methods compared."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch

import noisecert
from benchmarks.common import mnist, parser, print_machine, print_table, service, side_by_side
from benchmarks.networks import trained
from noisecert.schemas.job import Job, TrainJob
from noisecert.schemas.schedule import stage
from noisecert.schemas.training import TrainingMethod
from noisecert.schemas.training_plan import plan_training
from noisecert.training.trainer import Trainer

QUESTION: dict[str, Any] = {"epsilon": 0.3, "q": 0.01}
SHORT: dict[str, Any] = {"epochs": 12, "warmup_epochs": 1, "ramp_epochs": 7, "batch_size": 128, "learning_rate": 1e-3}
SHORT_IMAGES = 20_000
SCHEDULES = {
    "trial": SHORT,
    "long": SHORT | {"epochs": 24, "ramp_epochs": 12, "decay_epochs": [20]},
    "longer": SHORT | {"epochs": 50, "ramp_epochs": 12, "decay_epochs": [38, 46]},
    "paper": {},
}
METHODS = ["ibp", "crown", "proven", "i-proven", "sharp", "monte-carlo"]
_DRAWS = 2000


def trial(folder: Path, device: torch.device) -> None:
    with service(device) as http:

        def upload(part: str, count: int) -> dict[str, Any]:
            files = {"file": (folder / f"mnist_{part}.npz").read_bytes()}
            stored = http.post("/datasets", files=files, data={"options": '{"divide_by": 255}'})
            return {"dataset": stored.json()["id"], "count": count}

        def finished(route: str, **request: Any) -> Any:
            job = http.post(route, json=request).raise_for_status().json()
            while job["status"] in ("queued", "running"):
                job = http.get(f"/jobs/{job['id']}").json()
            return job

        images = upload("train", SHORT_IMAGES)
        test = upload("test", 1000)
        run = TrainJob.model_validate(finished("/train", dataset=images, validation=test, **SHORT))
        job = Job.model_validate(finished("/certify", model=run.model, inputs=test, methods="sharp", **QUESTION))
    last = run.history[-1]
    (summary,) = job.summary or []
    shares = [f"{each:.1%}" for each in (last.clean_accuracy, last.certified_accuracy, summary.certified_share)]
    seconds = sum(epoch.seconds for epoch in run.history)
    print_table(["seconds", "clean", "by the training bounds", "by `sharp`"], [[f"{seconds:.0f}", *shares]])


def step(folder: Path, device: torch.device) -> None:
    """Midway up the ramp, where `proven-ibp` needs both bounds."""
    images, labels = mnist(folder, "test")
    x = torch.tensor(images, dtype=torch.float32).flatten(1)
    y = torch.tensor(labels)
    table = []
    for architecture, size in (("small", 128), ("small", 512), ("medium", 128), ("mlp", 512)):
        steps = []
        for method in ("ibp", "proven-ibp"):
            options = noisecert.TrainOptions.parse({"architecture": architecture, "method": method})
            trainer = Trainer(*plan_training(options, images, labels), None, device)
            steps.append(partial(trainer.step, x[:size], y[:size], stage(options, 30), torch.Generator()))
        ibp, proven = side_by_side(steps, 21)
        table.append(
            [f"`{architecture}`", str(size), f"{1000 * ibp:.0f}", f"{1000 * proven:.0f}", f"{proven / ibp:.1f}"]
        )
    print_table(["network", "batch", "`ibp`, ms", "`proven-ibp`, ms", "ratio"], table)


def compare(folder: Path, device: torch.device, method: str, schedule: str, count: int, keep: Path | None) -> list[str]:
    (x, y) = mnist(folder, "train")
    (test, truth) = mnist(folder, "test")
    images = slice(SHORT_IMAGES if schedule == "trial" else None)
    result = trained((x[images], y[images]), device, method=method, **SCHEDULES[schedule])
    if keep:
        result.save(keep / f"{method}.onnx")
    slope = "zero" if "ibp" in method else "adaptive"
    asked = {"methods": METHODS, "lower_slope": slope, "samples": _DRAWS, **QUESTION}
    report = noisecert.certify(result.model, test[:count], labels=truth[:count], device=device, **asked)
    shares = [np.mean(result.model.predict(test) == truth), *(entry.certified_share for entry in report.summary)]
    return [f"`{method}`", *(f"{share:.1%}" for share in shares)]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("part", choices=["trial", "step", "compare"])
    flags.add_argument("--schedule", choices=SCHEDULES, default="trial", help="for compare")
    flags.add_argument("--methods", nargs="+", choices=get_args(TrainingMethod), default=get_args(TrainingMethod))
    flags.add_argument("--inputs", type=int, default=1000, help="the test images that are certified")
    flags.add_argument("--keep", type=Path, help="a folder for the trained models")
    asked = flags.parse_args()
    print_machine(asked.device)
    if asked.part != "compare":
        (trial if asked.part == "trial" else step)(asked.data, asked.device)
        return
    rows = (
        compare(asked.data, asked.device, method, asked.schedule, asked.inputs, asked.keep) for method in asked.methods
    )
    print_table(["training", "clean", *(f"`{method}`" for method in METHODS)], rows)


if __name__ == "__main__":
    main()
