"""EDIT, the encoder-decoder image transformer of "Plant Disease Identification Based on
Encoder-Decoder Model". B photos, N patches, C channels.
"""

from pathlib import Path
from typing import Annotated

import msgspec
import timm
import torch
from safetensors.torch import load_file
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from orchard_models.networks.base import Network, Outputs, naming_outputs
from orchard_models.networks.blocks import Attention
from orchard_models.networks.options import read_options
from orchard_models.spec import ORGANS, ModelSpec

ENCODER = "deit_tiny_patch16_224.fb_in1k"
WIDTH, HEADS, DEPTH = 192, 3, 12
THINNED_SHARE = 0.75  # For this much of a run it sees half of the patches, and learns faster.


class Options(msgspec.Struct, forbid_unknown_fields=True):
    scale_factor: Annotated[float, msgspec.Meta(gt=0, le=100)] = 4.0  # The paper's f.
    decoder: bool = True  # Without it this is plain DeiT-Ti, the baseline.


class AlignedDecoder(nn.Module):
    """A class token that reads each encoder layer in turn, and that no patch ever sees.

    The layers share one cross-attention and differ in their norms: that is what 5.6 M parameters
    leave room for.
    """

    def __init__(self, depth: int, scale_factor: float) -> None:
        super().__init__()
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, WIDTH))
        self.token_norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(depth))
        self.patch_norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(depth))
        self.attention = Attention(WIDTH, HEADS, scale=scale_factor * (WIDTH // HEADS) ** -0.5)
        nn.init.normal_(self.attention.query.weight, std=0.01)  # It starts by looking everywhere.

    def forward(self, layers: list[Tensor]) -> Tensor:
        """Each encoder layer's patches (B, N, C) -> the class token (B, C)."""
        token = self.class_token.expand(len(layers[0]), -1, -1)
        for patches, token_norm, patch_norm in zip(
            layers, self.token_norms, self.patch_norms, strict=True
        ):
            token = token + self.attention(token_norm(token), patch_norm(patches))
        return token[:, 0]


def patches_by_cell(photos: int, side: int, kept: int) -> Tensor:
    """The places (B, cells * kept) of `kept` random patches in each 2 x 2 cell, cell by cell."""
    cells = torch.arange(side**2).view(side // 2, 2, side // 2, 2).transpose(1, 2).reshape(-1, 4)
    chosen = torch.rand(photos, *cells.shape).argsort()[..., :kept]
    return cells.expand(photos, -1, -1).gather(2, chosen).flatten(1)


class Edit(Network):
    learning_rate = 1e-3
    label_smoothing = 0.1

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        options = read_options(spec, Options)
        self.encoder = self._create_encoder(class_token=not options.decoder)
        self.decoder = AlignedDecoder(DEPTH, options.scale_factor) if options.decoder else None
        self.head = nn.Linear(WIDTH, len(ORGANS) + 1 + len(spec.diseases))
        self._kept_per_cell = 4

    def load_pretrained(self, weights: Path | None) -> None:
        source = load_file(weights) if weights else timm.create_model(ENCODER, True).state_dict()
        plain = self._create_encoder(class_token=True)
        state = checkpoint_filter_fn({name: t.float() for name, t in source.items()}, plain)
        if self.decoder:
            state["pos_embed"] = state["pos_embed"][:, 1:]
        self.encoder.load_state_dict({name: state[name] for name in self.encoder.state_dict()})

    def rate_scale(self, parameter_name: str) -> float:
        return 0.4 if parameter_name.startswith("encoder.") else 1.0

    def set_progress(self, share_done: float) -> None:
        self._kept_per_cell = 2 if share_done < THINNED_SHARE else 4

    def forward(self, image: Tensor, window: Tensor) -> Outputs:
        side, first = self.encoder.patch_embed.grid_size[0], self.encoder.num_prefix_tokens
        assert self.encoder.pos_embed is not None
        tokens = self.encoder.patch_embed(self.standardise(image))
        tokens = tokens + self.encoder.pos_embed[:, first:]
        if self.training:
            places = patches_by_cell(len(image), side, self._kept_per_cell).to(image.device)
            tokens, side = tokens.take_along_dim(places[..., None], dim=1), side // 2
        if self.encoder.cls_token is not None:
            class_token = self.encoder.cls_token + self.encoder.pos_embed[:, :first]
            tokens = torch.cat([class_token.expand(len(image), -1, -1), tokens], dim=1)
        layers = [tokens]
        for block in self.encoder.blocks:
            layers.append(block(layers[-1]))
        token = self.decoder(layers[1:]) if self.decoder else layers[-1][:, 0]
        embedding = self.encoder.norm(token)
        patches = layers[-1][:, first:].unflatten(1, (side, side, -1)).mean(3).movedim(3, 1)
        return naming_outputs(self.head(embedding)) | {"embedding": embedding, "patches": patches}

    def norms_before_class_token(self) -> list[nn.Module]:
        """For each layer, the module whose output the class token attends to."""
        if self.decoder:
            return list(self.decoder.patch_norms)
        return [block.get_submodule("norm1") for block in self.encoder.blocks]

    def _create_encoder(self, class_token: bool) -> VisionTransformer:
        return VisionTransformer(
            img_size=self.spec.image_px,
            embed_dim=WIDTH,
            depth=DEPTH,
            num_heads=HEADS,
            num_classes=0,
            global_pool="",
            class_token=class_token,
        )
