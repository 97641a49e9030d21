"""Int8 quantisation of a model file's convolutions."""

import logging
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

from orchard_models.runtime import Model
from orchard_models.training.export import store_in_half_precision, write_model


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, model: Model, images: Iterable[NDArray[np.uint8]]) -> None:
        self._inputs = (model.inputs(image) for image in images)

    def get_next(self) -> dict[str, NDArray[np.generic]] | None:
        return next(self._inputs, None)


def quantise(source: Path, target: Path, images: Iterable[NDArray[np.uint8]]) -> None:
    """The images set each activation's range."""
    with TemporaryDirectory() as folder:
        folded, quantised = Path(folder, "folded.onnx"), Path(folder, "int8.onnx")
        options = onnxruntime.SessionOptions()  # The quantiser needs the weights widened.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        logging.disable(logging.WARNING)  # It advises the step above, through the root logger.
        try:
            quantization.quantize_static(
                folded,
                quantised,
                _Calibration(Model(source), images),
                op_types_to_quantize=["Conv", "Relu"],
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                reduce_range=True,  # Full-range weights overflow on x86 without VNNI.
            )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(quantised)
    store_in_half_precision(model.graph)
    write_model(model, target)
