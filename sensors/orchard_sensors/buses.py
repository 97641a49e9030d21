"""The wires that drivers talk over, and their real form on a Raspberry Pi."""

import errno
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from orchard_sensors.base import SensorError

if TYPE_CHECKING:
    from gpiod import LineRequest
    from smbus2 import SMBus

ONE_WIRE_DEVICES = Path("/sys/bus/w1/devices")
SWITCH_BOUNCE = timedelta(milliseconds=10)


class I2CBus(Protocol):
    """Both calls raise OSError when no chip answers."""

    def read(self, address: int, register: int, length: int) -> bytes: ...

    def write(self, address: int, register: int, data: bytes) -> None: ...


class Switch(Protocol):
    """A contact between a pin and ground."""

    def count_closings(self) -> int:
        """How often it has closed since the last call."""

    def is_closed(self) -> bool: ...


class Buses(NamedTuple):
    i2c: I2CBus
    one_wire_devices: Path
    rain_switch: Switch


class LinuxI2C:
    """Opens the device for each transfer, so a stuck one holds nothing that others need."""

    def __init__(self, device: Path) -> None:
        self._device = device

    def read(self, address: int, register: int, length: int) -> bytes:
        with self._open() as bus:
            return bytes(bus.read_i2c_block_data(address, register, length))

    def write(self, address: int, register: int, data: bytes) -> None:
        with self._open() as bus:
            bus.write_i2c_block_data(address, register, list(data))

    def _open(self) -> "SMBus":
        from smbus2 import SMBus  # Needs fcntl, which a simulation on Windows lacks.

        try:
            return SMBus(str(self._device))
        except OSError as error:
            raise SensorError(
                f"Can't open {self._device}: {error.strerror}. "
                "Switch I2C on with raspi-config, and put this user in the i2c group."
            ) from None


class GpioSwitch:
    """The kernel debounces and numbers the edges, so none is missed between two calls."""

    def __init__(self, chip: Path, pin: int) -> None:
        self._chip = chip
        self._pin = pin
        self._request: LineRequest | None = None
        self._counted = 0

    def count_closings(self) -> int:
        request, counted_before = self._line(), self._counted
        while request.wait_edge_events(timeout=0):
            self._counted = request.read_edge_events()[-1].line_seqno
        return self._counted - counted_before

    def is_closed(self) -> bool:
        return not self._line().get_value(self._pin).value

    def _line(self) -> "LineRequest":
        if self._request is None:
            self._request = self._claim()
        return self._request

    def _claim(self) -> "LineRequest":
        import gpiod  # Linux only, and most nodes have no gauge.
        from gpiod.line import Bias, Direction, Edge

        settings = gpiod.LineSettings(
            direction=Direction.INPUT,
            bias=Bias.PULL_UP,
            edge_detection=Edge.FALLING,
            debounce_period=SWITCH_BOUNCE,
        )
        try:
            return gpiod.request_lines(str(self._chip), {self._pin: settings}, "orchard-node")
        except OSError as error:
            advice = (
                "Another program holds it; is the node's service running?"
                if error.errno == errno.EBUSY
                else "Check rain.chip and rain.pin, and put this user in the gpio group."
            )
            raise SensorError(
                f"Can't watch pin {self._pin} of {self._chip}: {error.strerror}. {advice}"
            ) from None
