"""The two decoder stages (Sparse-MoE-SAM, section 4.5). B photos, C channels."""

from collections.abc import Sequence

import torch
from timm.layers import SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.blocks import conv_block, resize
from orchard_models.networks.sparse_moe_sam.experts import Mixture, Routing
from orchard_models.spec import BACKGROUND, LESION

DISTANCE_REACH = 4  # In cells of the coarse mask, so 16 px.
DEFORMED_WIDTH = 8


def signed_distance(inside: Tensor) -> Tensor:
    """Chessboard distance to the edge of (B, C, H, W) masks: up to 1 inside, down to -1 outside.

    Counting erosions needs no threshold and exports to ONNX; it is exact for a mask of 0 and 1.
    """
    sides = torch.cat([inside, 1 - inside], dim=1)
    depth = sides
    for _ in range(DISTANCE_REACH - 1):
        sides = -functional.max_pool2d(-sides, 3, 1, 1)
        depth = depth + sides
    within, without = depth.chunk(2, dim=1)
    return (within - without) / DISTANCE_REACH


def _tissue_head(width: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(width, 3 * stride**2, 1), nn.PixelShuffle(stride))


class DeformableConv(nn.Module):
    """A 3 × 3 convolution whose taps move by learnt offsets; built on sampling, so it exports."""

    taps: Tensor

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.cell = 2 / side  # Sampling positions run from -1 to 1.
        centres = (torch.arange(side) + 0.5) * self.cell - 1
        places = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
        steps = torch.cartesian_prod(*[torch.tensor([-self.cell, 0, self.cell])] * 2).flip(1)
        self.register_buffer("taps", (places + steps[:, None, None]).flatten(0, 1), False)
        self.offsets = nn.Conv2d(width, 2 * 9, 3, padding=1)
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)
        self.combine = conv_block(9 * width, 2 * width)

    def forward(self, grid: Tensor) -> Tensor:
        """(B, C, side, side) -> (B, 2 C, side, side)."""
        offsets = self.offsets(grid).float().unflatten(1, (9, 2)).permute(0, 1, 3, 4, 2)
        positions = self.taps + self.cell * offsets.flatten(1, 2)  # (B, 9 * side, side, 2)
        sampled = functional.grid_sample(grid.float(), positions, align_corners=False)
        return self.combine(sampled.unflatten(2, (9, -1)).flatten(1, 2))


class CoarseStage(nn.Module):
    """Finds the lesions at stride 4."""

    def __init__(self, deep: int, lateral: int, width: int, experts: Sequence[str]) -> None:
        super().__init__()
        self.narrow, self.lateral = conv_block(deep, width), conv_block(lateral, width)
        self.mixture = Mixture(width, experts, temperature=0.5)
        self.head = nn.Conv2d(width, 3, 1)

    def forward(self, deep: Tensor, lateral: Tensor) -> tuple[Tensor, Tensor, Routing | None]:
        """Features, tissue logits and routing."""
        grid, routing = self.mixture(resize(self.narrow(deep), lateral) + self.lateral(lateral))
        return grid, self.head(grid), routing


class FineStage(nn.Module):
    """Redraws their edges at stride 2, guided by the distance to stage one's own edges."""

    def __init__(
        self, coarse: int, low: int, width: int, experts: Sequence[str], side: int
    ) -> None:
        super().__init__()
        self.narrow, self.lateral = conv_block(coarse, width), conv_block(low, width)
        self.fusion_gate = nn.Conv2d(2 * width, width, 1)
        self.excite = SqueezeExcite(width, 1 / 4)
        self.with_distances = conv_block(width + 2, width)
        self.mixture = Mixture(width, experts, temperature=0.3)
        self.head = _tissue_head(width, 2)
        self.deformable_residual = nn.Sequential(
            nn.Conv2d(width, DEFORMED_WIDTH, 1),
            DeformableConv(DEFORMED_WIDTH, side),
            _tissue_head(2 * DEFORMED_WIDTH, 2),
        )

    def forward(
        self, coarse: Tensor, coarse_tissue: Tensor, low: Tensor
    ) -> tuple[Tensor, Routing | None]:
        """Tissue logits at the photo's size, and routing."""
        coarse, low = resize(self.narrow(coarse), low), self.lateral(low)
        trust_in_low = self.fusion_gate(torch.cat([low, coarse], dim=1)).sigmoid()
        fused = self.excite(coarse + trust_in_low * (low - coarse))
        shares = coarse_tissue.detach().softmax(1)
        inside = torch.stack([1 - shares[:, BACKGROUND], shares[:, LESION]], dim=1)
        distances = resize(signed_distance(inside), low).to(fused.dtype)
        grid, routing = self.mixture(self.with_distances(torch.cat([fused, distances], dim=1)))
        return self.head(grid) + self.deformable_residual(grid), routing
