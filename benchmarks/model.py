"""The default model, with a sensor window, beside two light segmenters in ONNX Runtime."""

import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
import onnxruntime
import segmentation_models_pytorch as smp
import torch

from benchmarks.measure import show
from orchard_models.runtime import Model

THREADS = 2
ROUNDS, CALLS = 10, 20


def peer(network: torch.nn.Module, image: np.ndarray) -> Callable[[], object]:
    """Weights are random, which does not change the time."""
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(network.eval(), (torch.from_numpy(image),), verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    inputs = {session.get_inputs()[0].name: image}
    return lambda: session.run(None, inputs)


def main() -> None:
    rng = np.random.default_rng(0)
    model = Model(threads=THREADS)
    side, spec = model.spec.image_px, model.spec
    photo = rng.integers(0, 256, (side, side, 3), np.uint8)
    window = rng.uniform(0, 30, (spec.window_hours, len(spec.window_quantities))).astype(np.float32)
    image = rng.random((1, 3, side, side), np.float32)
    untrained = {"encoder_weights": None, "classes": 3}
    jobs = {
        "ours": lambda: model.predict(photo, window),
        "DeepLabV3+ on MobileNetV2": peer(smp.DeepLabV3Plus("mobilenet_v2", **untrained), image),
        "SegFormer-B0": peer(smp.Segformer("mit_b0", **untrained), image),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):  # In turns, so that a busy moment slows all alike.
        for name, job in jobs.items():
            time.sleep(0.1)  # The previous session's threads spin for a while.
            for _ in range(CALLS):
                started = time.perf_counter()
                job()
                seconds[name].append(time.perf_counter() - started)
    rates = {name: 1 / statistics.median(times) for name, times in seconds.items()}
    ours = rates.pop("ours")
    for rival in rates.items():
        show("default model with a window, batch 1, 2 threads", ours, "frames/s", peer=rival)


if __name__ == "__main__":
    main()
