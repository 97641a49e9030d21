"""Random picture operations on whole batches (B, C, H, W), with other values for each photo."""

import math
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional


def uniform(like: Tensor, low: float = 0.0, high: float = 1.0, channels: int = 1) -> Tensor:
    """(B, channels, 1, 1)"""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def log_uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return uniform(like, math.log(low), math.log(high), channels).exp()


def chance(like: Tensor, probability: float) -> Tensor:
    """1 or 0, (B, 1, 1, 1)."""
    return (uniform(like) < probability).float()


def per_photo(values: Tensor) -> Tensor:
    """(B,) -> (B, 1, 1, 1)"""
    return values.float().view(-1, 1, 1, 1)


def clouds(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    """Smooth noise of about unit deviation, with `cells` bumps across."""
    coarse = torch.randn(len(like), channels, cells, cells, device=like.device)
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear") * 1.5


def blur(image: Tensor, size: int) -> Tensor:
    """A box blur; sums of shifted copies are several times quicker than pooling on a CPU."""
    padded = functional.pad(image, [size // 2] * 4, mode="replicate")
    for axis in 2, 3:
        shifted = padded.unfold(axis, image.shape[axis], 1).movedim(-1, axis + 1).unbind(axis)
        padded = reduce(torch.add, shifted)
    return padded / size**2


def shrink_and_grow(image: Tensor, factor: int) -> Tensor:
    small = functional.avg_pool2d(image, factor)
    return functional.interpolate(small, image.shape[2:], mode="bilinear")


def mean_within(image: Tensor, region: Tensor) -> Tensor:
    area = region.sum((2, 3), keepdim=True)
    return ((image * region).sum((2, 3), keepdim=True) + 0.5) / (area + 1)


def box(like: Tensor, smallest: float, largest: float) -> Tensor:
    """A random rectangle (B, 1, H, W); its sides are shares of the photo's."""
    position = torch.linspace(0, 1, like.shape[-1], device=like.device)
    offsets = (position - uniform(like, channels=2)).abs()  # (B, 2, 1, W)
    within = (offsets < uniform(like, smallest, largest, channels=2) / 2).float()
    return within[:, :1] * within[:, 1:].transpose(2, 3)


def view_grid(like: Tensor, zooms: tuple[float, float]) -> Tensor:
    """A sampling grid that flips, turns, stretches, shifts, and zooms within `zooms`."""
    angle, zoom = uniform(like, 0, 2 * math.pi), log_uniform(like, *zooms)
    stretch = log_uniform(like, 0.8, 1.25)
    across, down = (2 * chance(like, 0.5) - 1) * stretch / zoom, 1 / stretch / zoom
    shift = uniform(like, -0.2, 0.2, channels=2)
    cos, sin = angle.cos(), angle.sin()
    position = (torch.arange(like.shape[-1], device=like.device) + 0.5) * 2 / like.shape[-1] - 1
    x, y = position * across, position[:, None] * down
    columns = (cos * x + shift[:, :1]) - sin * y, (sin * x + shift[:, 1:]) + cos * y
    return torch.stack(columns, dim=-1)[:, 0]


def resample(image: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(image, grid, padding_mode="reflection", align_corners=False)


def other_camera(image: Tensor, strength: Tensor) -> Tensor:
    """Another exposure, white balance, tone curve, saturation, shade, sharpness and grain."""
    black = image.mean((1, 2, 3), keepdim=True) * uniform(image, -0.15, 0.5) * strength
    gain = (log_uniform(image, 0.7, 1.35) * log_uniform(image, 0.88, 1.14, channels=3)) ** strength
    shade = (clouds(image, 4) * uniform(image, 1, 6)).tanh() * uniform(image, -0.35, 0.35)
    light = gain / (1 - black) * (1 + shade * chance(image, 0.3) * strength)
    image = ((image - black) * light).clamp(1e-3, 1) ** log_uniform(image, 0.75, 1.5) ** strength
    image = torch.lerp(
        image.mean(1, keepdim=True), image, log_uniform(image, 0.65, 1.9) ** strength
    )
    # Many phones and web photos render foliage yellower than a neutral camera does.
    green_excess = (image[:, 1:2] - image[:, :1]).clamp(min=0)
    tint = torch.cat([uniform(image, -0.2, 0.45), uniform(image, 0, 0), uniform(image, -1, 0.3)], 1)
    image = image + green_excess * (tint * strength * chance(image, 0.6))
    image = torch.lerp(image, blur(image, 3), uniform(image, -1.5, 1) * strength)
    image = torch.lerp(image, shrink_and_grow(image, 2), chance(image, 0.12) * strength)
    grain = torch.randn_like(image[:, :1]) * (uniform(image) ** 3 * 0.04 * strength)
    return (image + grain).clamp(0, 1)
