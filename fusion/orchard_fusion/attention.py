"""Which days and quantities of the sensor window the model looked at."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from orchard_core.quantities import QUANTITIES
from orchard_fusion.arrays import Floats

NAMED_IN_TEXT = 3


@dataclass(frozen=True)
class Attention:
    """Shares that each add up to 1. They show where the model looked, not what caused a disease."""

    end: datetime  # Of the window.
    days: dict[int, float]  # By days before the photo; day 1 is the last 24 hours.
    quantities: dict[str, float]

    def describe(self) -> str:
        days = ", ".join(
            f"{self._start(day):%Y-%m-%d} ({share:.0%})" for day, share in _leading(self.days)
        )
        quantities = ", ".join(
            f"{QUANTITIES[name].label.lower()} ({share:.0%})"
            for name, share in _leading(self.quantities)
        )
        return f"Weather attended to: {days}; {quantities}."

    def to_json(self) -> dict[str, object]:
        days = [
            {"days_before": day, "start": f"{self._start(day):%Y-%m-%dT%H:%M:%SZ}", "share": share}
            for day, share in self.days.items()
        ]
        return {"days": days, "quantities": self.quantities}

    def _start(self, day: int) -> datetime:
        return self.end - timedelta(days=day)


def summarise_attention(
    shares: Floats, window: Floats, quantities: Sequence[str], end: datetime
) -> Attention | None:
    """Sum (days, quantities) shares along each axis, over the cells that hold readings."""
    observed = np.isfinite(window).reshape(len(shares), -1, len(quantities)).any(axis=1)
    shares = np.where(observed, shares, 0).astype(float)
    if not shares.sum() > 0:
        return None
    shares /= shares.sum()
    by_day = zip(range(len(shares), 0, -1), shares.sum(axis=1).tolist(), strict=True)
    by_quantity = zip(quantities, shares.sum(axis=0).tolist(), strict=True)
    return Attention(
        end,
        {day: round(share, 4) for day, share in by_day},
        {name: round(share, 4) for name, share in by_quantity if share > 0},
    )


def _leading(shares: dict) -> list[tuple]:
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return [item for item in ranked[:NAMED_IN_TEXT] if item[1] > 0]
