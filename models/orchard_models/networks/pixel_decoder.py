"""From a feature pyramid to a mask at the photo's own resolution."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.blocks import conv_block, separable_block

WIDTHS = (16, 32, 48, 64, 64)  # At strides 2 to 32.


class PixelShuffle(nn.Module):
    """`nn.PixelShuffle(2)` as two swaps, which ONNX Runtime does in under half the time."""

    def forward(self, packed: Tensor) -> Tensor:
        photos, _, rows, columns = packed.shape
        widened = packed.reshape(-1, 2, rows * columns).mT
        lengthened = widened.reshape(-1, 2, rows, 2 * columns).transpose(1, 2)
        return lengthened.reshape(photos, -1, 2 * rows, 2 * columns)


class PixelDecoder(nn.Module):
    def __init__(self, pyramid_widths: Sequence[int]) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(map(conv_block, pyramid_widths, WIDTHS))
        self.narrowings = nn.ModuleList(map(conv_block, WIDTHS[1:], WIDTHS))
        steps = [separable_block(width, width) for width in WIDTHS[:-1]]
        steps[1].append(conv_block(WIDTHS[1], WIDTHS[1], 3))
        self.steps = nn.ModuleList(steps)
        self.head = nn.Sequential(nn.Conv2d(WIDTHS[0], 3 * 4, 1), PixelShuffle())

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Grids at strides 2 to 32 -> tissue logits at strides 1 and 4, and features at 8."""
        levels = [self.laterals[-1](pyramid[-1])]
        for level in reversed(range(len(self.steps))):
            coarse = functional.interpolate(self.narrowings[level](levels[0]), scale_factor=2.0)
            levels.insert(0, self.steps[level](coarse + self.laterals[level](pyramid[level])))
        project, unpack = self.head
        # The head is linear, so pooling before it gives the same logits, and far more cheaply.
        coarse_tissue = project(functional.avg_pool2d(levels[0], 2)).unflatten(1, (3, 4)).mean(2)
        return unpack(project(levels[0])), coarse_tissue, levels[2]
