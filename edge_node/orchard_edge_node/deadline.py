"""A time limit for sensor reads, which can hang in the kernel where nothing interrupts them."""

import queue
import threading

from orchard_sensors.base import Sensor, SensorError, Values


class WithDeadline:
    """Reads a sensor in a thread, and leaves that thread behind if it takes too long."""

    def __init__(self, sensor: Sensor, deadline_s: float) -> None:
        self._sensor = sensor
        self._deadline_s = deadline_s
        self._hung: list[threading.Thread] = []
        self._skipped = 0

    @property
    def identity(self) -> str:
        return self._sensor.identity

    def read(self) -> Values:
        hangs = SensorError(f"The sensor takes over {self._deadline_s:g} s. Check its wires.")
        self._hung = [thread for thread in self._hung if thread.is_alive()]
        self._skipped += 1
        # Each thread left behind doubles the pause, so a year of hanging leaves under twenty.
        if self._skipped < 2 ** (len(self._hung) - 1):
            raise hangs
        self._skipped = 0
        outcome: queue.SimpleQueue[Values | Exception] = queue.SimpleQueue()
        thread = threading.Thread(target=self._read_into, args=(outcome,), daemon=True)
        thread.start()
        try:
            result = outcome.get(timeout=self._deadline_s)
        except queue.Empty:
            self._hung.append(thread)
            raise hangs from None
        if isinstance(result, Exception):
            raise result
        return result

    def _read_into(self, outcome: queue.SimpleQueue[Values | Exception]) -> None:
        try:
            outcome.put(self._sensor.read())
        except Exception as error:
            outcome.put(error)
