"""Made-up weather and leaves, and `orchard serve` as a user runs it."""

import io
import itertools
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from PIL import Image

from orchard_fusion.drawn import draw_leaf
from tests.services import Process, free_port

ORCHARD = Path(sys.executable).with_name("orchard")
_seeds = itertools.count()


def this_hour():
    return datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def weather(end, days=10, rain_hours_ago=(), temp_c=12.0):
    """Ten-minute readings with a dewy dawn each day, and rain in the given hours before `end`."""
    times = pd.date_range(end=end, periods=days * 144 + 1, freq="10min")
    hours_ago = np.ceil((end - times) / pd.Timedelta(hours=1))
    rng, daily = np.random.default_rng(0), np.cos(np.arange(len(times))[::-1] / 144 * 2 * np.pi)
    raining = np.isin(hours_ago, list(rain_hours_ago))
    wetting = pd.Series(raining, dtype=float).rolling(5, 1, center=True).mean().to_numpy()
    humidity_pct = 78 - 16 * daily
    readings = {
        "air_temp_c": temp_c + 2 * daily + rng.normal(0, 0.05, len(times)),
        "humidity_pct": humidity_pct
        + wetting * (96 - humidity_pct)
        + rng.normal(0, 0.2, len(times)),
        "rain_mm": 0.2 * raining,
    }
    return pd.DataFrame(readings, times).round(2)


def leaf_jpeg(condition="scab"):
    """A drawn leaf that no other test has sent."""
    encoded = io.BytesIO()
    Image.fromarray(draw_leaf(condition, next(_seeds), size_px=320)[0]).save(encoded, "JPEG")
    return encoded.getvalue()


class Served(Process):
    def __init__(self, directory, *options, password=""):
        port = free_port()
        command = [ORCHARD, "serve", "--dir", directory, "--port", port, *options]
        if "--mqtt" not in options:
            command += ["--mqtt-listen", "127.0.0.1:0"]
        log = directory.with_suffix(".log")
        super().__init__(command, log, port, {"ORCHARD_WEB_PASSWORD": password})
        self.directory = directory
        self.url = f"http://127.0.0.1:{port}"

    def client(self, **options):
        return httpx.Client(base_url=self.url, timeout=120, trust_env=False, **options)
