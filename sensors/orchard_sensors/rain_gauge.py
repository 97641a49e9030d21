"""Rain from a tipping bucket, whose reed switch closes briefly at each tip."""

from orchard_sensors.base import SensorError, Timer, Values
from orchard_sensors.buses import Switch

HEAVIEST_MM_PER_MIN = 10  # Beyond what a tipping bucket can count.


class RainGauge:
    identity = "tipping bucket"

    def __init__(self, switch: Switch, timer: Timer, mm_per_tip: float) -> None:
        self._switch = switch
        self._timer = timer
        self._mm_per_tip = mm_per_tip
        self._counted_at_s: float | None = None
        self._was_closed = False

    def read(self) -> Values:
        """Rain since the last read. The first gives none, since nobody was counting."""
        since_s, self._counted_at_s = self._counted_at_s, None
        tips, closed = self._switch.count_closings(), self._switch.is_closed()
        now_s = self._counted_at_s = self._timer.uptime_s()
        was_closed, self._was_closed = self._was_closed, closed
        if closed and (was_closed or not tips):
            raise SensorError(
                "The rain gauge's switch stays closed. Free the bucket, or look for a short."
            )
        if since_s is None:
            return {}
        rain_mm = tips * self._mm_per_tip
        if rain_mm > HEAVIEST_MM_PER_MIN * max(1, (now_s - since_s) / 60):
            raise SensorError(
                "The rain gauge tips faster than rain falls. Look for a loose wire or mount."
            )
        return {"rain_mm": rain_mm}
