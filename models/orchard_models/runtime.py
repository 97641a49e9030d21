"""Runs a model file with ONNX Runtime; torch is not needed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from orchard_core.errors import InputError
from orchard_models.spec import METADATA_KEY, decode_spec, not_a_model

DEFAULT_MODEL = Path(__file__).parent / "weights" / "fusion.onnx"

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Prediction:
    """One photo's outputs; None where the architecture has no such output.

    D diseases, in the order of the spec. Maps cover the whole stretched photo.
    """

    organ: Floats | None = None  # (4,) probabilities, in the order of ORGANS.
    healthy: Floats | None = None  # () probability.
    diseases: Floats | None = None  # (D,) independent probabilities.
    tissue: Floats | None = None  # (3, H, W) logits of background, sound tissue and lesion.
    disease_maps: Floats | None = None  # (D, h, w) logits: whose lesion a pixel is.
    attention: Floats | None = None  # (days, quantities) shares of attention, oldest day first.
    embedding: Floats | None = None  # (E,) features of the photo alone.
    routing: Floats | None = None  # (experts, h, w) weights in mixtures of experts.


class Model:
    """A loaded model file. `predict` may be called from several threads at once."""

    def __init__(self, path: Path | None = None, *, threads: int = 0) -> None:
        self.path = path or DEFAULT_MODEL
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                self.path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}.") from error
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise not_a_model(self.path) from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.spec = decode_spec(metadata.get(METADATA_KEY, ""), self.path)
        self.outputs = tuple(output.name for output in self._session.get_outputs())
        self.takes_window = any(put.name == "window" for put in self._session.get_inputs())

    def predict(self, image: NDArray[np.uint8], window: Floats | None = None) -> Prediction:
        """Judge an RGB photo, stretched to (image_px, image_px, 3).

        `window` is (window_hours, window_quantities): the hours before the photo, oldest first,
        as means (rain as sums) in the quantities' own units, NaN where unknown.
        """
        results = self._session.run(None, self.inputs(image, window))
        return Prediction(**{name: out[0] for name, out in zip(self.outputs, results, strict=True)})

    def inputs(
        self, image: NDArray[np.uint8], window: Floats | None = None
    ) -> dict[str, NDArray[np.generic]]:
        inputs: dict[str, NDArray[np.generic]] = {"image": image[None]}
        if self.takes_window:
            if window is None:
                shape = (self.spec.window_hours, len(self.spec.window_quantities))
                window = np.full(shape, np.nan, np.float32)
            inputs["window"] = window[None].astype(np.float32, copy=False)
        return inputs
