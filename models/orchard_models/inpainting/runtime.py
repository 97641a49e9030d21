"""Samples from the denoiser with ONNX Runtime; torch is not needed."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

DEFAULT_INPAINTER = Path(__file__).parent / "inpainter.onnx"
INPUTS = ("noisy", "picture", "known", "sigma")
SIDE_MULTIPLE = 32
SIGMAS = (200.0, 0.4, 0.12, 0.0)  # More steps scored no better.


class Inpainter:
    def __init__(self, path: Path = DEFAULT_INPAINTER) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            path.read_bytes(), options, providers=["CPUExecutionProvider"]
        )

    def fill(self, picture: NDArray[np.uint8], hole: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """An RGB picture with its hole generated, alike on every run. Other pixels are kept."""
        height, width = hole.shape
        padding = ((0, -height % SIDE_MULTIPLE), (0, -width % SIDE_MULTIPLE), (0, 0))
        layers = np.dstack([picture / 127.5 - 1, ~hole]).astype(np.float32)
        layers = np.pad(layers, padding, "edge").transpose(2, 0, 1)[None]
        colours, known = layers[:, :3], layers[:, 3:]
        noisy = SIGMAS[0] * np.random.default_rng(0).standard_normal(colours.shape, np.float32)
        for sigma, following in pairwise(SIGMAS):  # Deterministic (DDIM) steps.
            given = (noisy, colours, known, np.full((1, 1, 1, 1), sigma, np.float32))
            clean = self._session.run(None, dict(zip(INPUTS, given, strict=True)))[0]
            noisy = clean + (noisy - clean) * (following / sigma)
        generated = (noisy[0].transpose(1, 2, 0)[:height, :width] + 1) * 127.5
        return np.where(hole[..., None], generated.round().clip(0, 255).astype(np.uint8), picture)
