import pandas as pd
import pytest
from matplotlib import rc_context

from orchard_core.errors import UsageError
from orchard_ingest.cleaning.frames import clean_frame
from orchard_ingest.cleaning.plot import plot_cleaning
from tests.ingest.cleaning.parts import changed, frame, sound


def test_each_node_and_reason_is_named(tmp_path):
    faulty = changed(
        changed(sound(), "air_temp_c", 100, by=9), "air_temp_c", range(300, 320), to=85
    )
    dead = frame(humidity_pct=[0])
    with rc_context({"svg.fonttype": "none"}):
        plot_cleaning(
            pd.concat([clean_frame(faulty, "$a^$"), clean_frame(dead, "b")]), tmp_path / "plot.svg"
        )
    text = (tmp_path / "plot.svg").read_text()
    for label in ("$a^$", "spike (1)", "sentinel (20)", "daily_cycle (20)", "Humidity: 1 of 1 "):
        assert label in text


def test_a_plot_that_cannot_be_written_names_the_file(tmp_path):
    with pytest.raises(UsageError, match=r"plot\.png"):
        plot_cleaning(clean_frame(sound(days=1)), tmp_path / "absent" / "plot.png")
