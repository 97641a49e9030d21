"""The two encoders. Each gives grids at strides 2, 4, 8 and 16. B photos."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.layers import LayerNorm2d, resample_abs_pos_embed_nhwc
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.blocks import conv_block, resize
from orchard_models.networks.fusion import load_backbone, new_backbone
from orchard_models.networks.sparse_moe_sam.attention import SparseBlock

SAM_ON_HUB = "facebook/sam-vit-base"
PATCH_PX = 16
HEAD_WIDTH = 64


class Encoder(nn.Module):
    widths: tuple[int, int, int, int]
    pretrained: nn.Module  # The part that the first phase leaves alone.

    def load_pretrained(self, weights: Path | None) -> None:
        raise NotImplementedError

    def trains(self, parameter_name: str) -> bool:
        """Whether this parameter of `pretrained` ever changes."""
        return True


class SamTrunk(nn.Module):
    """SAM's image encoder, under its checkpoint's names. The first half never trains.

    At 256 px the grid is hardly larger than SAM's 14 × 14 window, so every block attends globally.
    """

    def __init__(self, side: int, keep_share: float, width: int, depth: int) -> None:
        super().__init__()
        self.frozen_depth = depth // 2
        self.patch_embed = nn.ModuleDict({"projection": nn.Conv2d(3, width, PATCH_PX, PATCH_PX)})
        self.pos_embed = nn.Parameter(torch.zeros(1, side, side, width))
        self.layers = nn.ModuleList(
            SparseBlock(width, width // HEAD_WIDTH, side, keep_share) for _ in range(depth)
        )
        self.neck = nn.Sequential()
        self.neck.add_module("conv1", nn.Conv2d(width, 256, 1, bias=False))
        self.neck.add_module("layer_norm1", LayerNorm2d(256))
        self.neck.add_module("conv2", nn.Conv2d(256, 256, 3, padding=1, bias=False))
        self.neck.add_module("layer_norm2", LayerNorm2d(256))

    def encode_frozen(self, image: Tensor) -> Tensor:
        grid = self.patch_embed["projection"](image) + self.pos_embed.permute(0, 3, 1, 2)
        for block in self.layers[: self.frozen_depth]:
            grid = block.eval()(grid)  # No Gumbel noise, so that the result can be cached.
        return grid

    def forward(self, grid: Tensor) -> Tensor:
        """From `encode_frozen`'s output to SAM's embedding, (B, 256, side, side)."""
        for block in self.layers[self.frozen_depth :]:
            grid = block(grid)
        return self.neck(grid)


class SamEncoder(Encoder):
    """SAM sees nothing finer than a patch, so a small new stem supplies the fine grids."""

    widths = (32, 64, 128, 256)
    pretrained: SamTrunk

    def __init__(self, image_px: int, keep_share: float, width: int = 768, depth: int = 12) -> None:
        super().__init__()
        self.pretrained = SamTrunk(image_px // PATCH_PX, keep_share, width, depth)
        self.stem = nn.ModuleList(
            nn.Sequential(
                nn.PixelUnshuffle(2), conv_block(4 * narrow, wide, 3), conv_block(wide, wide, 3)
            )
            for narrow, wide in zip((3, *self.widths), self.widths[:3], strict=False)
        )
        self.lateral = nn.Sequential(LayerNorm2d(width), conv_block(width, self.widths[2]))

    def forward(self, image: Tensor, frozen: Tensor | None = None) -> list[Tensor]:
        if frozen is None:
            frozen = self.pretrained.encode_frozen(image)
        grids = [image]
        for stage in self.stem:
            grids.append(stage(grids[-1]))
        grids[-1] = grids[-1] + resize(self.lateral(frozen), grids[-1])
        return [*grids[1:], self.pretrained(frozen)]

    def load_pretrained(self, weights: Path | None) -> None:
        source = load_file(weights or hf_hub_download(SAM_ON_HUB, "model.safetensors"))
        state = {}
        for name, own in self.pretrained.state_dict().items():
            state[name] = source[f"vision_encoder.{name}"].float()
            if name == "pos_embed":
                state[name] = resample_abs_pos_embed_nhwc(state[name], list(own.shape[1:3]))
            elif "rel_pos" in name:
                state[name] = _fit_offsets(state[name], len(own))
        self.pretrained.load_state_dict(state)

    def trains(self, parameter_name: str) -> bool:
        part, _, rest = parameter_name.partition(".")
        if part == "layers":
            return int(rest.partition(".")[0]) >= self.pretrained.frozen_depth
        return part == "neck"


def _fit_offsets(table: Tensor, offsets: int) -> Tensor:
    """A window's short table repeats its farthest entries; a global one is scaled to the photo."""
    missing = offsets - len(table)
    if missing > 0:
        return functional.pad(table.T, (missing // 2, missing // 2), mode="replicate").T
    return functional.interpolate(table.T[None], offsets, mode="linear", align_corners=True)[0].T


class MobileEncoder(Encoder):
    """The default model's MobileNetV4, followed by two blocks of sparse attention."""

    widths = (32, 32, 64, 128)
    pretrained: nn.ModuleDict

    def __init__(self, image_px: int, keep_share: float) -> None:
        super().__init__()
        width = self.widths[-1]
        self.pretrained = new_backbone()
        self.from_stride_16, self.from_stride_32 = conv_block(96, width), conv_block(960, width)
        self.blocks = nn.Sequential(
            *(SparseBlock(width, 4, image_px // PATCH_PX, keep_share) for _ in range(2))
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        grids = [self.pretrained["bn1"](self.pretrained["conv_stem"](image))]
        for stage in self.pretrained["blocks"].children():
            grids.append(stage(grids[-1]))
        deep = self.from_stride_16(grids[3]) + resize(self.from_stride_32(grids[-1]), grids[3])
        return [*grids[:3], self.blocks(deep)]

    def load_pretrained(self, weights: Path | None) -> None:
        load_backbone(self.pretrained, weights)
