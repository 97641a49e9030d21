"""Gives each photo of a batch a sensor window: its own, or one from the simulated pairing."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from orchard_models.examples import Example, WeatherPool
from orchard_models.spec import ModelSpec

# Of the photos without real weather; the rest get unrelated weather.
SUITED_SHARE = 0.5
ABSENT_SHARE = 0.2


def draw_suited(suitability: Tensor, diseases: Tensor) -> Tensor:
    """For each photo's diseases (B, D), one of M windows (M, D). Healthy photos get any."""
    mean_suitability = diseases @ suitability.T / diseases.sum(1, keepdim=True).clamp(min=1)
    return torch.multinomial(mean_suitability**2 + 0.01, 1)[:, 0]


def damage(windows: Tensor, gap_share: float = 0.4, lost_share: float = 0.2) -> Tensor:
    """Cut a gap of up to two thirds of the window into some, and drop whole sensors."""
    count, hours, quantities = windows.shape
    middle, width, chance = torch.rand(3, count, 1, 1, device=windows.device)
    position = torch.linspace(0, 1, hours, device=windows.device)[None, :, None]
    gap = ((position - middle).abs() < width / 3) & (chance < gap_share)
    lost = torch.rand(count, 1, quantities, device=windows.device) < lost_share
    return windows.masked_fill(gap | lost, torch.nan)


class WindowSampler:
    def __init__(
        self,
        examples: Sequence[Example],
        spec: ModelSpec,
        pool: WeatherPool | None,
        device: torch.device,
    ) -> None:
        empty = np.full((1, spec.window_hours, len(spec.window_quantities)), np.nan, np.float32)
        pool = pool or WeatherPool(empty, np.ones((1, len(spec.diseases)), np.float32))
        own = [e.window[None] for e in examples if e.window is not None]
        has_own = np.array([e.window is not None for e in examples])
        # The pool, then the photos' own windows, then the empty one.
        self._windows = torch.as_tensor(np.concatenate([pool.windows, *own, empty]), device=device)
        own_rows = np.where(has_own, len(pool.windows) + has_own.cumsum() - 1, -1)
        self._own_rows = torch.as_tensor(own_rows, device=device)
        self._suitability = torch.as_tensor(pool.suitability, device=device)
        self.empty = self._windows[-1:]

    def draw(self, rows: Tensor, diseases: Tensor) -> Tensor:
        chance = torch.rand(len(rows), device=rows.device)
        unrelated = torch.randint_like(rows, len(self._suitability))
        paired = draw_suited(self._suitability, diseases).where(chance < SUITED_SHARE, unrelated)
        own = self._own_rows[rows]
        chosen = own.where(own >= 0, paired).masked_fill(chance > 1 - ABSENT_SHARE, -1)
        return damage(self._windows[chosen])
