"""Mixtures of convolutional experts (Sparse-MoE-SAM, sections 4.3 and 4.5).

B photos, C channels, E experts. Every expert maps (B, C, H, W) to the same shape.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.blocks import conv_block, separable_block

CHOSEN_EXPERTS = 2
GATE_NOISE = 0.3  # In deviations of the gate's logits.
TIE_BREAK = 1e-5


class EdgeExpert(nn.Module):
    """Sees each channel beside its Sobel gradients."""

    sobel: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        across = torch.outer(torch.tensor([1.0, 2.0, 1.0]), torch.tensor([-1.0, 0.0, 1.0])) / 4
        filters = torch.stack([across, across.T]).repeat(width, 1, 1)[:, None]
        self.register_buffer("sobel", filters, persistent=False)
        self.mix = nn.Sequential(conv_block(3 * width, width), conv_block(width, width, 3))

    def forward(self, grid: Tensor) -> Tensor:
        edges = functional.conv2d(grid, self.sobel, padding=1, groups=grid.shape[1])
        return self.mix(torch.cat([grid, edges], dim=1))


class ResidualExpert(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_block(width, width, 3), conv_block(width, width, 3))

    def forward(self, grid: Tensor) -> Tensor:
        return grid + self.body(grid)


class ContourExpert(nn.Module):
    """Spatial attention: strengthens the places that its own small map picks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = conv_block(width, width, 3)
        self.where = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, grid: Tensor) -> Tensor:
        grid = self.body(grid)
        summary = torch.stack([grid.mean(1), grid.amax(1)], dim=1)
        return grid * self.where(summary).sigmoid()


def _group_norm_expert(width: int) -> nn.Module:
    convolution = nn.Conv2d(width, width, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(8, width), nn.ReLU())


BUILDERS: dict[str, Callable[[int], nn.Module]] = {
    "standard": lambda width: conv_block(width, width, 3),
    "dilated_2": lambda width: conv_block(width, width, 3, dilation=2),
    "dilated_4": lambda width: conv_block(width, width, 3, dilation=4),
    "dilated_6": lambda width: conv_block(width, width, 3, dilation=6),
    "separable": lambda width: separable_block(width, width),
    "group_norm": _group_norm_expert,
    "edges": EdgeExpert,
    "residual": ResidualExpert,
    "contours": ContourExpert,
}


class Routing(NamedTuple):
    weights: Tensor  # (B, E, H, W): they sum to one over the chosen experts, and are 0 elsewhere.
    probabilities: Tensor  # (B, E, H, W), before the choice.

    def imbalance(self) -> Tensor:
        """1 when the load is even. The choices have no gradient, so they weigh the gate's."""
        load = (self.weights > 0).float().mean((0, 2, 3)) / CHOSEN_EXPERTS
        return len(load) * (load * self.probabilities.mean((0, 2, 3))).sum()


class Mixture(nn.Module):
    """Adds to each position the work of the two experts that its gate picks.

    A convolution needs its neighbours, so every expert runs everywhere and is then weighed.
    With a single name there is no gate, and no routing.
    """

    def __init__(self, width: int, names: Sequence[str], temperature: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.experts = nn.ModuleList(BUILDERS[name](width) for name in names)
        for module in self.experts.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.orthogonal_(module.weight)
        self.gate_dropout = nn.Dropout2d(0.0)
        self.gate = self._create_gate(width, len(names)) if len(names) > 1 else None

    def forward(self, grid: Tensor) -> tuple[Tensor, Routing | None]:
        if self.gate is None:
            return grid + self.experts[0](grid), None
        routing = self._route(self.gate(self.gate_dropout(grid)).float())
        mixed = grid
        for expert, weight in zip(self.experts, routing.weights.split(1, dim=1), strict=True):
            mixed = mixed + weight.to(grid.dtype) * expert(grid)
        return mixed, routing

    def _route(self, logits: Tensor) -> Routing:
        if self.training:
            logits = logits + GATE_NOISE * torch.randn_like(logits)
        # An expert is chosen when few others beat it: far quicker than sorting at every pixel.
        order = torch.arange(logits.shape[1], device=logits.device).view(-1, 1, 1)
        ranked = logits.detach() + TIE_BREAK * order
        beaten_by = (ranked[:, None] > ranked[:, :, None]).sum(2)
        logits = logits / self.temperature
        weights = logits.masked_fill(beaten_by >= CHOSEN_EXPERTS, -1e4).softmax(1)
        return Routing(weights, logits.softmax(1))

    @staticmethod
    def _create_gate(width: int, experts: int) -> nn.Sequential:
        return nn.Sequential(
            nn.Conv2d(width, width, 1),
            nn.GELU(),
            nn.Conv2d(width, experts, 1, bias=False),
            # No expert can win or lose everywhere. It must follow quickly when its input jumps,
            # as it does once the other norms are fixed.
            nn.BatchNorm2d(experts, momentum=0.3, affine=False),
        )
