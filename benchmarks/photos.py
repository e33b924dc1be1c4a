"""A folder of photos and a pretrained ResNet-18: the pixels and classes against timm's, and one command's verdict.

It needs timm, which the project does not depend on, and downloads the model's weights.
"""

import argparse
import importlib
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

import noisecert
from benchmarks.common import print_machine, print_table

_FLAGS = (
    "--resize 235 --crop 224 --interpolation bicubic --normalize imagenet "
    "--method best --noise gaussian --epsilon 2/255 --q 0.01"
)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--photos", type=Path, required=True, help="a folder of photos, or of folders of them")
    flags.add_argument("--classes", type=Path, required=True, help="a file of ImageNet's classes")
    asked = flags.parse_args()
    timm = importlib.import_module("timm")
    module = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    config = timm.data.resolve_data_config(model=module)
    data = noisecert.load_inputs(
        asked.photos, resize=235, crop=224, interpolation="bicubic", divide_by=1, classes=asked.classes
    )
    photos = [Image.open(asked.photos / name).convert("RGB") for name in data.files]
    pixels = torch.stack([*map(timm.data.create_transform(**config, normalize=False), photos)]).numpy()
    with torch.no_grad():
        classes = module(torch.stack([*map(timm.data.create_transform(**config), photos)])).argmax(1).tolist()
    with TemporaryDirectory() as folder:
        model = Path(folder, "resnet18.onnx")
        torch.onnx.export(module, (torch.zeros(1, 3, 224, 224),), model, verbose=False)
        command = [sys.executable, "-m", "noisecert_cli", "certify", str(model), str(asked.photos), *_FLAGS.split()]
        began = time.perf_counter()
        report = json.loads(subprocess.check_output([*command, "--classes", str(asked.classes), "--json"]))
        seconds = time.perf_counter() - began
    print_machine(torch.device("cpu"))
    differing = (data.x != pixels).reshape(len(photos), -1).sum(1)
    lines = [
        [name, "×".join(map(str, photo.size)), str(count), str(own), str(row["prediction"]), row["status"]]
        for name, photo, count, own, row in zip(data.files, photos, differing, classes, report["results"], strict=True)
    ]
    print_table(["photo", "size", "values that differ", "timm's class", "class", "status"], lines)
    print(f"{report['finding']}\nThe command took {seconds:.0f} s.")
    if np.any(differing) or classes != [row["prediction"] for row in report["results"]]:
        raise SystemExit("the pixels or the classes are not those of the model's own preprocessing")


if __name__ == "__main__":
    main()
