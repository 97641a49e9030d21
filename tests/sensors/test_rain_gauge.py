from collections import deque
from pathlib import Path

import pytest

from orchard_sensors.base import SensorError
from orchard_sensors.buses import GpioSwitch
from orchard_sensors.rain_gauge import RainGauge


@pytest.fixture
def gauge(bench, timer):
    gauge = RainGauge(bench.bucket, timer, mm_per_tip=0.2)
    assert gauge.read() == {}  # What fell before the start is unknown, not zero.
    return gauge


def test_each_tip_is_counted_once(bench, gauge):
    bench.bucket.pour(0.7)
    assert gauge.read() == pytest.approx({"rain_mm": 0.6})
    assert gauge.read() == {"rain_mm": 0}


def test_a_stuck_switch_is_not_dry_weather(bench, gauge):
    bench.bucket.pour(0.2)
    bench.bucket.closed = True  # Caught in mid-tip, which is no fault yet.
    assert gauge.read() == {"rain_mm": 0.2}
    with pytest.raises(SensorError, match="stays closed"):
        gauge.read()
    bench.bucket.closed = False
    assert gauge.read() == {"rain_mm": 0}


def test_a_chattering_wire_is_not_a_flood(bench, gauge, timer):
    timer.sleep(600)
    bench.bucket.pour(400)
    with pytest.raises(SensorError, match="faster than rain"):
        gauge.read()


def test_tips_that_overflow_the_kernels_queue_still_count(monkeypatch):
    gpiod = pytest.importorskip("gpiod")
    queued = deque(maxlen=16)

    class Request:
        def wait_edge_events(self, timeout):
            return bool(queued)

        def read_edge_events(self):
            return [queued.popleft() for _ in range(len(queued))]

        def get_value(self, _pin):
            return gpiod.line.Value.ACTIVE

    monkeypatch.setattr(gpiod, "request_lines", lambda *_: Request())
    switch = GpioSwitch(Path("gpiochip0"), 17)
    for first, last in ((1, 40), (41, 43)):
        queued.extend(gpiod.EdgeEvent(2, 0, 17, n, n) for n in range(first, last + 1))
        assert switch.count_closings() == last - first + 1
    assert (switch.count_closings(), switch.is_closed()) == (0, False)


def test_a_missing_gpio_chip_is_named(tmp_path):
    pytest.importorskip("gpiod")
    with pytest.raises(SensorError, match=r"pin 17 of .*gpiochip9"):
        GpioSwitch(tmp_path / "gpiochip9", 17).count_closings()
