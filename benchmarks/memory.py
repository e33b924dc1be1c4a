"""The peak memory of a data set's answer, for sets of several sizes. It runs on Linux only."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.lib import format as npy

import noisecert
from benchmarks.common import print_table
from benchmarks.served import WORDS, Served, peak_bytes

_ASKED: dict[str, Any] = {"scope": "dataset", "epsilon": 0.1, "samples": 1}
_HEADER = ["inputs", "file", "library", "API", "worker", "blobs", "upload", "acceptance", "job"]


def write_images(path: Path, count: int, shape: tuple[int, ...]) -> None:
    """Random pixels serve, since the memory does not depend on what the images show."""
    generator = np.random.default_rng(0)
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (count, *shape)})
        for _ in range(count):
            file.write(generator.bytes(int(np.prod(shape))))


def in_the_library(model: Path, images: Path) -> tuple[noisecert.Report, float]:
    inputs = noisecert.load_inputs(images, divide_by=255)
    return noisecert.certify(model, inputs, device="cpu", **_ASKED), peak_bytes() / 1e6


def measure(model: Path, shape: tuple[int, ...], count: int) -> list[str]:
    """Every process is new, so that its peak is that of this data set."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_images(images := folder / "images.npy", count, shape)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            expected, library = pool.submit(in_the_library, model, images).result()
        with Served(folder, device="cpu", max_upload_bytes=2**35) as server:
            client = noisecert.Client(server.url, trust_env=False, timeout=None)
            stored = client.upload_model(model)
            moments = [time.monotonic()]
            dataset = client.upload_inputs(images, divide_by=255)
            moments.append(time.monotonic())
            job = client.submit(stored, dataset, **_ASKED)
            moments.append(time.monotonic())
            report = client.report(job)
            moments.append(time.monotonic())
            peaks = {
                kind: sum(peak_bytes(each.pid) / 1e6 for each in server.processes(WORDS[kind]))
                for kind in ("API", "worker", "child")
            }
        if (report.overall, report.provenance) != (expected.overall, expected.provenance):
            raise SystemExit("the server's answer differs from the library's")
        blobs = sum(each.stat().st_size for each in (folder / "blobs").iterdir()) / 1e6
        sizes = [images.stat().st_size / 1e6, library, peaks["API"], peaks["worker"] + peaks["child"], blobs]
    return [f"{count:,}", *(f"{size:,.0f} MB" for size in sizes), *(f"{each:.1f} s" for each in np.diff(moments))]


def write_colour_model(path: Path, side: int) -> Path:
    """Writes a model whose class is an image's brightest channel. It takes next to no memory of its own."""
    text = f"""
        <ir_version: 8, opset_import: ["": 17]>
        colour (float[N, 3, {side}, {side}] x) => (float[N, 3] y) {{
            means = GlobalAveragePool(x)
            y = Flatten(means)
        }}
    """
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--model", type=Path, help="a classifier of images; by default a tiny one is made")
    flags.add_argument("--side", type=int, default=224, help="the height and width of that tiny model's images")
    flags.add_argument("--counts", type=int, nargs="+", default=[300, 3_000], help="the inputs in each set")
    asked = flags.parse_args()
    with TemporaryDirectory() as folder:
        model = asked.model or write_colour_model(Path(folder, "colour.onnx"), asked.side)
        shape = noisecert.load(model).input_shape
        print_table(_HEADER, (measure(model, shape, count) for count in asked.counts))


if __name__ == "__main__":
    main()
