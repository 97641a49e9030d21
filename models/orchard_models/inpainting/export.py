"""Writes the denoiser as ONNX: python -m orchard_models.inpainting.export IN.npz OUT.onnx"""

import sys
from pathlib import Path

import torch

from orchard_models.inpainting.network import Denoiser
from orchard_models.inpainting.runtime import INPUTS, SIDE_MULTIPLE
from orchard_models.inpainting.training import load_denoiser


def export(network: Denoiser, path: Path) -> None:
    shapes = [(1, 3, 64, 96), (1, 3, 64, 96), (1, 1, 64, 96), (1, 1, 1, 1)]
    sides = {
        axis: SIDE_MULTIPLE * torch.export.Dim(name) for axis, name in ((2, "rows"), (3, "columns"))
    }
    program = torch.onnx.export(
        network.eval(),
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
    export(load_denoiser(Path(sys.argv[1])), Path(sys.argv[2]))
