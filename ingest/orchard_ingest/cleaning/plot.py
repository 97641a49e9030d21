"""A picture of raw against cleaned."""

from pathlib import Path

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orchard_core.errors import UsageError
from orchard_core.flags import Fill, Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.fill import SHORT_GAP_MS

MAX_PANELS = 40
_REJECTED_COLOURS = (
    "#d55e00",
    "#cc79a7",
    "#e69f00",
    "#8b0000",
    "#7b3294",
    "black",
    "#8c6d31",
    "grey",
)
_FILL_COLOURS = ("#009e73", "#56b4e9")


def plot_cleaning(long: pd.DataFrame, path: Path) -> None:
    """Draw a panel for each node and quantity, in the format that the path's suffix names."""
    panels = long.groupby(["node", "quantity"], observed=True)
    if not 0 < panels.ngroups <= MAX_PANELS:
        raise UsageError(
            f"A plot holds 1 to {MAX_PANELS} series, and these readings have {panels.ngroups}."
        )
    figure = Figure(figsize=(13, 0.6 + 2.2 * panels.ngroups), layout="constrained")
    column = figure.subplots(panels.ngroups, sharex=True, squeeze=False)[:, 0]
    for axes, ((node, quantity), rows) in zip(column, panels, strict=True):
        label, unit = QUANTITIES[str(quantity)]
        rejected = (rows["flag"] != "good")[rows["raw"].notna()]
        title = (
            f"{node}  {label}: {rejected.sum():,} of {len(rejected):,} readings rejected".strip()
        )
        axes.set_title(title, loc="left", fontsize=10, parse_math=False)
        axes.set_ylabel(unit)
        _draw(axes, rows)
    locator = matplotlib.dates.AutoDateLocator()
    column[-1].xaxis.set_major_locator(locator)
    column[-1].xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
    column[-1].set_xlabel("Time (UTC). Readings beyond the scale are drawn at its edge.")
    try:
        figure.savefig(path, dpi=110, format=path.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: the plot can't be written: {error}") from error


def _draw(axes: Axes, rows: pd.DataFrame) -> None:
    times = rows["time"].dt.tz_localize(None).to_numpy()
    raw, value = rows["raw"].to_numpy(), rows["value"].to_numpy()
    low, high = (np.nanmin(value), np.nanmax(value)) if np.isfinite(value).any() else (0, 1)
    margin = 0.25 * (high - low) or 1
    shown_raw = raw.clip(low - margin, high + margin)

    steps = np.diff(times)
    silences = np.flatnonzero(steps > np.timedelta64(SHORT_GAP_MS, "ms")) + 1
    line = np.insert(times, silences, times[silences]), np.insert(value, silences, np.nan)
    axes.plot(*line, color="#0072b2", linewidth=0.7, label="cleaned")

    flags = rows["flag"].astype("category")
    reasons = [verdict for verdict in Verdict if verdict > Verdict.GOOD]
    for kinds, colours, heights, marker in (
        (list(Fill), _FILL_COLOURS, value, "."),
        (reasons, _REJECTED_COLOURS, shown_raw, "x"),
    ):
        for kind, colour in zip(kinds, colours, strict=False):
            name = kind.name.lower()
            marked = flags.isin([flag for flag in flags.cat.categories if name in flag]).to_numpy()
            if marked.any():
                axes.plot(
                    times[marked],
                    heights[marked],
                    marker,
                    color=colour,
                    markersize=3,
                    label=f"{name} ({marked.sum():,})",
                    rasterized=True,
                )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
