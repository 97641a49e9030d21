"""Depthwise convolutions that train quickly on a CPU.

Torch's CPU library has quick gradients only for a 3 × 3 kernel at stride 1. The general ones took
a third of each training step of the default model.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

QUICK_KERNEL = 3


class _WithQuickGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, grid: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(grid, weight)
        context.stride = stride
        return functional.conv2d(grid, weight, None, stride, weight.shape[-1] // 2, 1, len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        grid, weight = context.saved_tensors
        width, kernel = len(weight), weight.shape[-1]
        spread = torch.zeros_like(grid)  # The gradient as if the stride were 1.
        spread[:, :, :: context.stride, :: context.stride] = gradient
        of_grid = functional.conv2d(spread, weight.flip(2, 3), padding=kernel // 2, groups=width)

        padded, of_weight = functional.pad(grid, [kernel // 2] * 4), torch.empty_like(weight)
        rows, columns = (side + QUICK_KERNEL - 1 for side in grid.shape[2:])
        for y, x in product(range(0, kernel - 1, 2), repeat=2):  # Quick kernels tile the whole.
            tile = of_weight[:, :, y : y + QUICK_KERNEL, x : x + QUICK_KERNEL]
            seen = padded[:, :, y : y + rows, x : x + columns]
            tile.copy_(conv2d_weight(seen, tile.shape, spread, groups=width))
        return of_grid, of_weight, None


class Depthwise(nn.Conv2d):
    def __init__(self, width: int, kernel: int, stride: int) -> None:
        super().__init__(width, width, kernel, stride, kernel // 2, groups=width, bias=False)

    def forward(self, grid: Tensor) -> Tensor:
        if not (self.training and grid.is_cpu):
            return super().forward(grid)
        return _WithQuickGradients.apply(grid, self.weight.to(grid.dtype), self.stride[0])


def swap_slow_depthwise(network: nn.Module) -> None:
    """The new layers' weights start afresh, under the same names."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            kernel, stride = layer.kernel_size[0], layer.stride[0]
            if (kernel, stride) != (QUICK_KERNEL, 1):
                network.set_submodule(name, Depthwise(layer.groups, kernel, stride))
