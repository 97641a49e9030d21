"""Turns a sensor window into one token for each day and quantity."""

import torch
from torch import Tensor, nn

from orchard_models.networks.blocks import FeedForward
from orchard_models.spec import ModelSpec

# Typical value and spread in a growing season. Pressure is taken about the window's own mean.
SCALES = {
    "air_temp_c": (16.0, 7.0),
    "humidity_pct": (75.0, 18.0),
    "pressure_hpa": (0.0, 6.0),
    "soil_temp_c": (18.0, 6.0),
    "gas_ppm": (130.0, 50.0),
    "rain_mm": (0.0, 1.0),
    "leaf_wet_pct": (25.0, 40.0),
}
HIDDEN_SCORE = -1e4  # Added to the attention score of a token without readings.


class SensorTokens(nn.Module):
    """B photos, Q quantities, C channels. An empty window is valid."""

    centre: Tensor
    spread: Tensor
    trained: Tensor
    relative: Tensor

    def __init__(self, spec: ModelSpec, width: int) -> None:
        super().__init__()
        quantities = spec.window_quantities
        self.days = spec.window_hours // 24
        constants = {
            "centre": [SCALES[name][0] for name in quantities],
            "spread": [SCALES[name][1] for name in quantities],
            "trained": [name in spec.trained_quantities for name in quantities],
            "relative": [name == "pressure_hpa" for name in quantities],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.hours = nn.Parameter(torch.randn(len(quantities), 48, width) * 48**-0.5)
        self.position = nn.Parameter(torch.randn(self.days, len(quantities), width) * 0.2)
        self.mlp = FeedForward(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """(B, hours, Q) -> tokens (B, days * Q, C), and which hold a reading (B, days * Q)."""
        known = window.isfinite() & self.trained
        values = torch.where(known, window, 0.0)  # NaN * 0 is still NaN.
        observed = known.to(values.dtype)
        mean = values.sum(1, keepdim=True) / observed.sum(1, keepdim=True).clamp(min=1)
        standard = (values - self.centre - mean * self.relative) / self.spread
        by_day = [part.unflatten(1, (self.days, 24)) for part in (standard * observed, observed)]
        hours = torch.cat(by_day, dim=2).clamp(-5, 5).permute(0, 3, 1, 2)  # (B, Q, days, 48)
        days = (hours @ self.hours).transpose(1, 2)  # (B, days, Q, C)
        # Infection needs warmth and wetness together, so each token also sees its whole day.
        tokens = (days + days.mean(2, keepdim=True) + self.position).flatten(1, 2)
        return self.norm(tokens + self.mlp(tokens)), by_day[1].amax(2).flatten(1)
