"""Writes the denoiser as ONNX: python -m orchard_models.inpainting.export IN.npz OUT.onnx"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from orchard_models.inpainting.network import Denoiser, smooth_fill
from orchard_models.inpainting.runtime import INPUTS, SIDE_MULTIPLE


class AroundSmoothFill(torch.nn.Module):
    """Takes and gives departures from the smooth fill, so that sampling starts from plain noise.

    Even heavy noise does not hide a hole's mean colour, so noise around grey would end as grey.
    """

    def __init__(self, network: Denoiser) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, noisy: Tensor, picture: Tensor, known: Tensor, sigma: Tensor
    ) -> tuple[Tensor, Tensor]:
        base = smooth_fill(picture, known)
        return self.network(base + noisy, picture, known, sigma) - base, base


def export(network: Denoiser, path: Path) -> None:
    shapes = [(1, 3, 64, 96), (1, 3, 64, 96), (1, 1, 64, 96), (1, 1, 1, 1)]
    sides = {
        axis: SIDE_MULTIPLE * torch.export.Dim(name) for axis, name in ((2, "rows"), (3, "columns"))
    }
    program = torch.onnx.export(
        AroundSmoothFill(network).eval(),
        tuple(torch.ones(shape) for shape in shapes),
        input_names=INPUTS,
        dynamic_shapes=(sides, sides, sides, None),
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.save(path, external_data=False)


if __name__ == "__main__":
    trained = Denoiser()
    weights = np.load(sys.argv[1])
    trained.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights})
    export(trained, Path(sys.argv[2]))
