"""Small orchards for tests: settings, weather and ready-made diagnoses."""

import hashlib
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from PIL import Image

from orchard_app.records import Assessment, Disease, Pictures, Source
from orchard_app.settings import SETTINGS_FILE, load_settings

NOW = datetime(2025, 5, 12, 9, tzinfo=UTC)  # A Monday.
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
HEALTHY = Assessment("healthy", "leaf", severity_pct=0.0)
UNSURE = Assessment("unsure", "leaf", (Disease("rust", 0.2),), 1.0)
REJECTED = Assessment("rejected")


def settings_in(directory, text):
    (directory / SETTINGS_FILE).write_text(text, "utf-8")
    return load_settings(directory)


def diseased(severity_pct, name="scab"):
    return Assessment("diseased", "leaf", (Disease(name, 0.9, severity_pct),), severity_pct)


def add(records, name, *assessments, block="North", time=NOW - DAY, sample=None):
    """Record a file whose content is its name, with one finding for each assessment."""
    jpeg = io.BytesIO()
    Image.new("RGB", (16, 12), "green").save(jpeg, "JPEG")
    pictures = Pictures(jpeg.getvalue(), jpeg.getvalue(), b"mask")
    original = records.database.path.with_name("upload")
    original.write_text(name)
    source = Source(hashlib.sha256(name.encode()).hexdigest(), name, time)
    return records.add(original, source, [(each, pictures) for each in assessments], block, sample)


def weather(end=NOW, days=12, rain_from=None, rain_hours=16):
    """Dry days at about 16 °C. The spell of rain is long enough for scab."""
    times = pd.date_range(end - days * DAY, end, freq="10min")
    rng = np.random.default_rng(0)
    warmth = np.cos(2 * np.pi * (times.hour + times.minute / 60 - 15) / 24).to_numpy()
    since_h = ((times - (rain_from or end + DAY)) / HOUR).to_numpy()
    wet = np.interp(since_h, (-3, 0, rain_hours, rain_hours + 3), (0, 1, 1, 0))
    dry_pct = 65 - 12 * warmth
    columns = {
        "air_temp_c": 16 + 3 * warmth + rng.normal(0, 0.05, len(times)),
        "humidity_pct": dry_pct + (98 - dry_pct) * wet + rng.normal(0, 0.3, len(times)),
        "rain_mm": 0.2 * (wet == 1),
    }
    return pd.DataFrame(columns, times)
