"""The multimodal parallel transformer: a photo stream and, beside it, a stream fused with weather.

Each stage's self-attention output goes on to the next stage and to the pixel decoder; its
cross-attention to the sensor tokens goes to the class queries alone. So weather can help to name
a disease but can't move the mask. B photos, D diseases, C channels.
"""

from pathlib import Path
from typing import ClassVar, NamedTuple

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks import pixel_decoder
from orchard_models.networks.base import Network, Outputs
from orchard_models.networks.blocks import Attention, CrossBlock, FeedForward, to_grid, to_tokens
from orchard_models.networks.depthwise import swap_slow_depthwise
from orchard_models.networks.pruning import prune_hidden_channels
from orchard_models.networks.sensor_tokens import HIDDEN_SCORE, SensorTokens
from orchard_models.spec import ORGANS, ModelSpec

BACKBONE = "mobilenetv4_conv_small"
BACKBONE_ON_HUB = f"{BACKBONE}.e2400_r224_in1k"
STEM_WIDTH, TRUNK_WIDTH = 32, 960
SENSOR_WIDTH = 48
EMBEDDING_WIDTH = 256
HEAD_WIDTH = 32
SHALLOW_DEPTHS = (0, 0, 1, 1)
WEATHER_SHIFT_LIMIT = 1.0  # In logits: weather multiplies a disease's odds by e at most.


def new_backbone() -> nn.ModuleDict:
    source = timm.create_model(BACKBONE)
    swap_slow_depthwise(source)
    return nn.ModuleDict({n: source.get_submodule(n) for n in ("conv_stem", "bn1", "blocks")})


def load_backbone(backbone: nn.ModuleDict, weights: Path | None) -> None:
    state = load_file(weights) if weights else timm.create_model(BACKBONE_ON_HUB, True).state_dict()
    backbone.load_state_dict({name: state[name] for name in backbone.state_dict()})


class Layout(NamedTuple):
    widths: tuple[int, int, int, int]  # At strides 4 to 32; the first three are the backbone's.
    depths: tuple[int, int, int, int]  # Self-attention blocks; 0 skips both kinds of attention.
    query_width: int
    query_layers: int


class SelfAttentionBlock(nn.Module):
    """Keys are pooled by `reduction` each way. It starts as the identity, to spare the backbone."""

    def __init__(self, width: int, reduction: int) -> None:
        super().__init__()
        self.reduction = reduction
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, width // HEAD_WIDTH)
        self.mlp = FeedForward(width, 3 * width)
        for parameter in *self.attention.out.parameters(), *self.mlp[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, grid: Tensor) -> Tensor:
        tokens = to_tokens(grid)
        keys = queries = self.norm(tokens)
        if self.reduction > 1:
            keys = to_tokens(functional.avg_pool2d(to_grid(queries, grid), self.reduction))
        tokens = tokens + self.attention(queries, keys)
        return to_grid(tokens + self.mlp(tokens), grid)


class WeatherAttention(nn.Module):
    """Image features are the queries; sensor tokens are the keys and values."""

    def __init__(self, width: int, query_width: int) -> None:
        super().__init__()
        self.to_memory = nn.Sequential(nn.Linear(width, query_width), nn.LayerNorm(query_width))
        self.attention = Attention(query_width, 2, SENSOR_WIDTH)
        nn.init.normal_(self.attention.out.weight, std=0.01)

    def forward(self, grid: Tensor, sensors: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The stage's tokens without and with weather, each (B, H * W, C)."""
        photo = self.to_memory(to_tokens(grid))
        return photo, photo + self.attention(photo, sensors, bias)


class Fusion(Network):
    """The options `shallow` and `kept_share` give the distilled and the pruned form."""

    takes_window = True
    learning_rate = 2e-3
    layout: ClassVar[Layout] = Layout((32, 64, 96, 192), (0, 0, 1, 2), 96, 1)

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        widths, depths, query_width, query_layers = self.layout
        if spec.options.get("shallow"):
            depths = SHALLOW_DEPTHS
        findings = 1 + len(spec.diseases)  # "Healthy" comes first, and has a query of its own.
        self.backbone = new_backbone()
        self.narrow = nn.Sequential(
            nn.Conv2d(TRUNK_WIDTH, widths[-1], 1, bias=False), nn.BatchNorm2d(widths[-1])
        )
        self.self_attention = nn.ModuleList(
            nn.Sequential(*(SelfAttentionBlock(width, reduction) for _ in range(depth)))
            for width, depth, reduction in zip(widths, depths, (8, 4, 2, 1), strict=True)
        )
        self.fused_stages = [stage for stage, depth in enumerate(depths) if depth]
        self.sensor_tokens = SensorTokens(spec, SENSOR_WIDTH)
        self.cross_attention = nn.ModuleList(
            WeatherAttention(widths[stage], query_width) for stage in self.fused_stages
        )
        self.pixel_decoder = pixel_decoder.PixelDecoder((STEM_WIDTH, *widths))
        pixel_width = pixel_decoder.WIDTHS[2]
        self.query_decoder = nn.ModuleList(
            CrossBlock(query_width, query_width // HEAD_WIDTH, 2 * query_width)
            for _ in range(query_layers)
        )
        self.embed = nn.Sequential(
            nn.Linear(TRUNK_WIDTH + widths[-1] + pixel_width, EMBEDDING_WIDTH),
            nn.GELU(),
            nn.LayerNorm(EMBEDDING_WIDTH),
        )
        self.dropout = nn.Dropout(0.1)
        self.organ_head = nn.Linear(EMBEDDING_WIDTH, len(ORGANS))
        self.to_map = nn.Linear(query_width, pixel_width)
        self.findings = nn.ParameterDict(
            {
                "query": torch.randn(findings, query_width) * 0.5,
                "query_weight": torch.randn(findings, query_width) * 0.02,
                "embedding_weight": torch.randn(findings, EMBEDDING_WIDTH) * 0.02,
                "bias": torch.full((findings,), -2.0),
            }
        )
        if "kept_share" in spec.options:
            prune_hidden_channels(self, float(spec.options["kept_share"]))

    def read_embedding(self, embedding: Tensor) -> Tensor:
        """The embedding's part of the logits of "healthy" and of each disease, (B, 1 + D)."""
        return functional.linear(
            embedding, self.findings["embedding_weight"], self.findings["bias"]
        )

    def load_pretrained(self, weights: Path | None) -> None:
        load_backbone(self.backbone, weights)

    def rate_scale(self, parameter_name: str) -> float:
        return 0.5 if parameter_name.startswith("backbone.") else 1.0

    def forward(self, image: Tensor, window: Tensor) -> Outputs:
        pyramid, trunk = self._encode(image)
        tissue, coarse_tissue, pixels = self.pixel_decoder(pyramid)
        embedding = self._embed(trunk, pyramid[-1], pixels, coarse_tissue)

        sensors, present = self.sensor_tokens(window)
        bias = ((1 - present) * HIDDEN_SCORE)[:, None, None].to(sensors.dtype)
        streams = [
            cross(pyramid[1 + stage], sensors, bias)
            for stage, cross in zip(self.fused_stages, self.cross_attention, strict=True)
        ]
        photo_memory, fused_memory = (torch.cat(s, dim=1) for s in zip(*streams, strict=True))
        answers, from_photo = self._ask(photo_memory)
        shift = torch.tanh((self._ask(fused_memory)[1] - from_photo) / WEATHER_SHIFT_LIMIT)

        dropped = self.dropout(embedding)
        photo = from_photo + self.read_embedding(dropped)
        fused = photo + WEATHER_SHIFT_LIMIT * shift * present.amax(1, keepdim=True)
        last = self.cross_attention[-1].get_submodule("attention")
        shares = last.shares(streams[-1][0], sensors, bias).mean((1, 2)) * present  # type: ignore[operator]
        return {
            "organ": self.organ_head(dropped),
            "healthy": fused[:, 0],
            "diseases": fused[:, 1:],
            "photo_findings": photo,
            "tissue": tissue,
            "disease_maps": (self.to_map(answers[:, 1:]) @ pixels.flatten(2)).unflatten(
                2, pixels.shape[2:]
            ),
            "attention": shares.unflatten(1, (self.sensor_tokens.days, -1)),
            "embedding": embedding,
            "patches": pyramid[-1],
        }

    def _encode(self, image: Tensor) -> tuple[list[Tensor], Tensor]:
        """Grids at strides 2 to 32, and the backbone's own wide output."""
        pyramid = [self.backbone["bn1"](self.backbone["conv_stem"](self.standardise(image)))]
        *fine, coarse, widen = self.backbone["blocks"].children()
        for convolutions, attention in zip(fine, self.self_attention, strict=False):
            pyramid.append(attention(convolutions(pyramid[-1])))
        trunk = widen(coarse(pyramid[-1]))
        return [*pyramid, self.self_attention[-1](self.narrow(trunk))], trunk

    def _embed(self, trunk: Tensor, coarse: Tensor, pixels: Tensor, tissue: Tensor) -> Tensor:
        """The whole photo's features, joined by those of its lesions alone."""
        background, sound, lesion = tissue.detach().split(1, dim=1)
        lesions = functional.max_pool2d((lesion - sound.maximum(background)).sigmoid(), 2)
        in_lesions = (pixels * lesions).sum((2, 3)) / (lesions.sum((2, 3)) + 0.5)
        return self.embed(torch.cat([trunk.mean((2, 3)), coarse.mean((2, 3)), in_lesions], dim=1))

    def _ask(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each class query's answer (B, 1 + D, C), and its logit (B, 1 + D)."""
        answers = self.findings["query"].expand(memory.shape[0], -1, -1)
        for layer in self.query_decoder:
            answers = layer(answers, memory)
        return answers, (answers * self.findings["query_weight"]).sum(2)


class FusionLarge(Fusion):
    """Self- and cross-attention in all four stages, and a decoder of several layers."""

    learning_rate = 1e-3
    layout = Layout((32, 64, 96, 512), (2, 2, 6, 3), 128, 3)
