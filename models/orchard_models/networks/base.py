"""What training and export ask of every architecture."""

from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from orchard_models.spec import ORGANS, ModelSpec

Outputs = dict[str, Tensor]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def naming_outputs(logits: Tensor) -> Outputs:
    """Splits one head's (B, 4 + 1 + D) logits."""
    return {
        "organ": logits[:, : len(ORGANS)],
        "healthy": logits[:, len(ORGANS)],
        "diseases": logits[:, len(ORGANS) + 1 :],
    }


class Network(nn.Module):
    """Maps photos, and perhaps their sensor windows, to logits.

    `forward` returns any of these, for B photos and D diseases:
    `organ` (B, 4), `healthy` (B,), `diseases` (B, D), `tissue` (B, 3, H, W),
    `disease_maps` (B, D, h, w), `attention` (B, days, quantities) and `embedding` (B, E).
    Other keys serve training alone and are not exported.
    """

    takes_window: ClassVar[bool] = False
    learning_rate: ClassVar[float] = 1e-3
    label_smoothing: ClassVar[float] = 0.0
    caches_frozen: ClassVar[bool] = False  # If so, `forward` is `encode_frozen`, then `finish`.
    pixel_mean: Tensor
    pixel_deviation: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.memory: dict[str, Tensor] = {}  # Of its training photos, where it can rehearse.
        for name, values in ("pixel_mean", IMAGENET_MEAN), ("pixel_deviation", IMAGENET_DEVIATION):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)

    def forward(self, image: Tensor, window: Tensor) -> Outputs:
        """`image` is RGB in 0..1, (B, 3, H, W); `window` is (B, hours, quantities), NaN in gaps."""
        raise NotImplementedError

    def load_pretrained(self, weights: Path | None) -> None:
        """Fill the encoder from a safetensors file or, given none, from its model hub."""
        raise NotImplementedError

    def encode_frozen(self, image: Tensor) -> Tensor:
        raise NotImplementedError

    def finish(self, image: Tensor, frozen: Tensor) -> Outputs:
        raise NotImplementedError

    def standardise(self, image: Tensor) -> Tensor:
        return (image - self.pixel_mean) / self.pixel_deviation

    def rate_scale(self, parameter_name: str) -> float:
        """A parameter's share of the learning rate; 0 freezes it."""
        return 1.0

    def set_progress(self, share_done: float) -> None:
        """Called before each training step, for networks that train in phases."""

    def own_losses(self, outputs: Outputs) -> dict[str, Tensor]:
        """Weighted losses that need no labels, such as load balance."""
        return {}
