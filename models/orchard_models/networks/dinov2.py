"""DINOv2 with a linear head: too slow to serve, but a teacher that copes with other cameras."""

import re
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.base import Network, Outputs, naming_outputs
from orchard_models.spec import ORGANS, ModelSpec

PATCH_PX, PATCHES = 14, 18
LAYER_DECAY = 0.75  # Early layers barely move, which keeps what they know of other photos.


class Dinov2(Network):
    """The option `size` is small or base."""

    learning_rate = 6e-5

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.encoder = self._create_encoder(pretrained=False)
        self.head = nn.Linear(2 * self.encoder.num_features, len(ORGANS) + 1 + len(spec.diseases))
        nn.init.zeros_(self.head.weight)

    def load_pretrained(self, weights: Path | None) -> None:
        state = load_file(weights) if weights else self._create_encoder(True).state_dict()
        filtered = timm.models.vision_transformer.checkpoint_filter_fn(state, self.encoder)
        self.encoder.load_state_dict(filtered)

    def rate_scale(self, parameter_name: str) -> float:
        if parameter_name.startswith(("head.", "encoder.norm.")):
            return 15.0
        block = re.match(r"encoder\.blocks\.(\d+)", parameter_name)
        depth = len(self.encoder.blocks) - 1 - int(block[1]) if block else len(self.encoder.blocks)
        return LAYER_DECAY**depth if depth < 9 else 0.0

    def forward(self, image: Tensor, window: Tensor) -> Outputs:
        fitted = functional.interpolate(image, size=PATCHES * PATCH_PX, mode="bicubic")
        tokens = self.encoder.forward_features(self.standardise(fitted))
        embedding = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)
        return naming_outputs(self.head(embedding)) | {
            "embedding": embedding,
            "patches": tokens[:, 1:].transpose(1, 2).unflatten(2, (PATCHES, PATCHES)),
        }

    def _create_encoder(self, pretrained: bool) -> timm.models.VisionTransformer:
        name = f"vit_{self.spec.options.get('size', 'base')}_patch14_dinov2.lvd142m"
        encoder = timm.create_model(name, pretrained, img_size=PATCHES * PATCH_PX)
        assert isinstance(encoder, timm.models.VisionTransformer)
        return encoder
