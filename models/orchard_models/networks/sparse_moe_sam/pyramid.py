"""Atrous spatial pyramid pooling with sparse attention (Sparse-MoE-SAM, section 4.4)."""

import torch
from timm.layers import SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.blocks import conv_block, resize, to_grid, to_tokens
from orchard_models.networks.sparse_moe_sam.attention import SparseAttention

RATES = (1, 6, 12, 18)


class AtrousPyramid(nn.Module):
    """Maps (B, C, side, side) to the same shape.

    It works at stride 8, since on the encoder's 16 × 16 grid rate 18 would reach only padding.
    Its attention works on that grid pooled to half.
    """

    def __init__(self, width: int, side: int, keep_share: float) -> None:
        super().__init__()
        branch = width // 2
        self.branches = nn.ModuleList(conv_block(width, branch, 3, dilation=r) for r in RATES)
        self.pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, branch, 1), nn.ReLU())
        self.project = conv_block((len(RATES) + 1) * branch, width)
        self.attention = SparseAttention(width, 4, side // 2, keep_share)
        self.excite = SqueezeExcite(width, 1 / 4)

    def forward(self, grid: Tensor) -> Tensor:
        scales = [branch(grid) for branch in self.branches]
        fused = self.project(torch.cat([*scales, self.pooled(grid).expand_as(scales[0])], dim=1))
        halved = functional.avg_pool2d(fused, 2)
        attended = to_grid(self.attention(to_tokens(halved)), halved)
        return self.excite(fused + resize(attended, fused))
