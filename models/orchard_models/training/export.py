"""Writes a network as one ONNX file that takes raw pixels and carries its own spec."""

import logging
import warnings
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from orchard_core.files import write_durably
from orchard_models.networks.base import Network
from orchard_models.runtime import Prediction
from orchard_models.spec import METADATA_KEY

SMALLEST_HALVED = 1024  # Values in a tensor that is worth storing in half precision.


class Served(nn.Module):
    """A network as the runtime sees it: bytes in, the fields of a Prediction out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, window: Tensor | None = None) -> dict[str, Tensor]:
        outputs = self.network(image.permute(0, 3, 1, 2).float() / 255, window)
        served = {f.name: outputs[f.name] for f in fields(Prediction) if f.name in outputs}
        for name in served.keys() & {"healthy", "diseases"}:
            served[name] = served[name].sigmoid()
        if "organ" in served:
            served["organ"] = served["organ"].softmax(1)
        return served


def export_network(network: Network, path: Path) -> None:
    spec = network.spec
    served = Served(network.to("cpu", memory_format=torch.contiguous_format)).eval()  # type: ignore[call-overload]
    inputs = {"image": torch.zeros(1, spec.image_px, spec.image_px, 3, dtype=torch.uint8)}
    if network.takes_window:
        inputs["window"] = torch.zeros(1, spec.window_hours, len(spec.window_quantities))
    for chatty in "torch.onnx", "onnxscript":
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            served,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(served(**inputs)),
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    store_in_half_precision(model.graph)
    helper.set_model_props(model, {METADATA_KEY: msgspec.json.encode(spec).decode()})
    write_model(model, path)


def write_model(model: onnx.ModelProto, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_durably(path, model.SerializeToString())


def store_in_half_precision(graph: onnx.GraphProto) -> None:
    """Halves the file. The runtime widens the weights once, when it loads them."""
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= SMALLEST_HALVED:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=tensor.FLOAT))
