"""Size and speed of every architecture in ONNX Runtime, beside the default model.

Weights are random, which changes neither. Give model files as arguments to time those instead.
"""

import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.measure import show
from orchard_models.networks.registry import build_network
from orchard_models.runtime import Model
from orchard_models.training.export import export_network

CALLS = 9
FORMS: dict[str, tuple[str, dict[str, float | int | bool | str]]] = {
    "fusion-large": ("fusion-large", {}),
    "edit": ("edit", {}),
    "deit-ti": ("edit", {"decoder": False}),
    "sparse-moe-sam": ("sparse-moe-sam", {}),
    "sparse-moe-sam-mobile": ("sparse-moe-sam-mobile", {}),
}


def untrained_files(folder: Path) -> Iterator[Path]:
    for name, (arch, options) in FORMS.items():
        network = build_network(replace(Model().spec, arch=arch, options=options))
        export_network(network, folder / f"{name}.onnx")
        yield folder / f"{name}.onnx"


def frames_per_s(path: Path | None) -> float:
    """By CPU time on one thread, which other work on the machine hardly changes."""
    model = Model(path, threads=1)
    side = model.spec.image_px
    photo = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    calls = timeit.Timer(lambda: model.predict(photo), timer=time.process_time).repeat(CALLS, 1)
    return 1 / float(np.median(calls))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, sys.argv[1:]) if sys.argv[1:] else untrained_files(Path(folder)):
            job = f"{path.stem}, {path.stat().st_size / 1e6:.1f} MB, batch 1, one thread"
            show(job, frames_per_s(path), "frames/s", peer=("fusion", frames_per_s(None)))


if __name__ == "__main__":
    main()
