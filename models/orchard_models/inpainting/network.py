"""The denoiser: a three-level U-Net that sees the known skin around a noisy hole."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

DETAIL_SPREAD = 0.2  # Of real skin around a smooth fill, with colours from -1 to 1.


def smooth_fill(picture: Tensor, known: Tensor, levels: int = 5) -> Tensor:
    """Spread the known colours into the holes through a pyramid. Sides are multiples of 32."""
    sums, weights = [picture * known], [known]
    for _ in range(levels):
        sums.append(F.avg_pool2d(sums[-1], 2))
        weights.append(F.avg_pool2d(weights[-1], 2))
    mean = sums[-1].mean((2, 3), keepdim=True) / (weights[-1].mean((2, 3), keepdim=True) + 1e-6)
    filled = sums.pop() + (1 - weights.pop()) * mean
    while sums:
        coarse = F.interpolate(filled, scale_factor=2.0, mode="bilinear")
        filled = sums.pop() + (1 - weights.pop()) * coarse
    return filled


class Block(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.level = nn.Conv2d(2, width, 1)

    def forward(self, features: Tensor, level: Tensor) -> Tensor:
        hidden = self.first(F.silu(features)) * (1 + self.level(level))
        return features + self.second(F.silu(hidden))


class Denoiser(nn.Module):
    """The paper's f: from a picture plus noise, back to the picture."""

    def __init__(self, widths: tuple[int, int, int] = (32, 48, 64)) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.stem = nn.Conv2d(7, fine, 4, stride=2, padding=1)
        self.down = nn.ModuleList([Block(fine), Block(middle)])
        self.shrink = nn.ModuleList(
            [nn.Conv2d(fine, middle, 3, 2, 1), nn.Conv2d(middle, coarse, 3, 2, 1)]
        )
        self.bottom = nn.ModuleList([Block(coarse), Block(coarse, dilation=2)])
        self.grow = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        self.up = nn.ModuleList([Block(middle), Block(fine)])
        self.head = nn.Conv2d(fine, 12, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, noisy: Tensor, picture: Tensor, known: Tensor, sigma: Tensor) -> Tensor:
        """Map (B, 3, H, W) twice, (B, 1, H, W) and (B, 1, 1, 1) to the clean (B, 3, H, W).

        `picture` counts only where `known` is 1, and `noisy` only elsewhere.
        """
        base = smooth_fill(picture, known)
        spread = (sigma**2 + DETAIL_SPREAD**2).sqrt()
        detail = (noisy - base) * (1 - known) / spread
        level = torch.cat([DETAIL_SPREAD / spread, sigma.log() / 3], dim=1)  # (B, 2, 1, 1)
        features = self.stem(torch.cat([detail, 2 * base, known], dim=1))
        skips = []
        for block, shrink in zip(self.down, self.shrink, strict=True):
            skips.append(block(features, level))
            features = shrink(skips[-1])
        for block in self.bottom:
            features = block(features, level)
        for block, grow in zip(self.up, self.grow, strict=True):
            features = block(F.interpolate(grow(features), scale_factor=2.0) + skips.pop(), level)
        guess = F.pixel_shuffle(self.head(F.silu(features)), 2)
        # Trust the noisy pixels when the noise is slight, and the network when it is heavy.
        mended = (DETAIL_SPREAD * detail + sigma * guess) * DETAIL_SPREAD / spread
        return base + (1 - known) * mended
