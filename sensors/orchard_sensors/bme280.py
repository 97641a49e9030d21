"""Air temperature, humidity and pressure from a Bosch BME280.

Adafruit's driver does Bosch's arithmetic. Left to itself it converts three times for one
reading, waits on the chip without a deadline and believes any register. So we run one
conversion, check it, and show the driver a copy of the registers.
"""

import zlib
from contextlib import suppress

from adafruit_bme280.basic import Adafruit_BME280

from orchard_sensors.base import SensorError, Timer, Values
from orchard_sensors.buses import I2CBus

ADDRESSES = (0x76, 0x77)
BME280_ID = 0x60
OTHER_CHIPS = {0x58: "a BMP280, which has no humidity sensor", 0x61: "a BME680"}

CHIP_ID, RESET, CTRL_HUM, STATUS, CTRL_MEAS, CONFIG, DATA = 0xD0, 0xE0, 0xF2, 0xF3, 0xF4, 0xF5, 0xF7
TRIM_BLOCKS = ((0x88, 26), (0xE1, 7))  # Register and length of the factory calibration.
RESET_COMMAND = 0xB6
MEASURING = 0x08
# One sample of each quantity, then sleep: a chip that samples on warms itself by 1 °C or more.
HUMIDITY_X1, ASLEEP_X1, FORCED_X1 = 0x01, 0x24, 0x25
CONVERSION_S = 0.01
CONVERSION_WAITS = 10

RATED_RANGES = {"air_temp_c": (-40, 85), "pressure_hpa": (300, 1100)}
CHECK_WIRES = "Check its power and wires."


class _RegisterCopy:
    """Stands in for the bus towards Adafruit's driver."""

    def __init__(self) -> None:
        self._registers = bytearray(256)
        self._registers[CHIP_ID] = BME280_ID

    def hold(self, register: int, data: bytes) -> None:
        self._registers[register : register + len(data)] = data

    def read_register(self, register: int, length: int) -> bytearray:
        return self._registers[register : register + length]

    def write_register_byte(self, register: int, value: int) -> None:
        """The conversion that the driver asks for has been done."""


class AirSensor:
    """Without an `address`, both of the chip's are tried."""

    def __init__(self, bus: I2CBus, timer: Timer, address: int | None = None) -> None:
        self._bus = bus
        self._timer = timer
        self._candidates = (address,) if address else ADDRESSES
        self._address: int | None = None
        self._trim: list[bytes] = []
        self._copy = _RegisterCopy()
        self._driver: Adafruit_BME280 | None = None

    @property
    def identity(self) -> str:
        return f"BME280 {zlib.crc32(b''.join(self._trim)):08x}"

    def read(self) -> Values:
        address = self._address or self._find()
        self._address = None
        try:
            values = self._measure(address)
        except OSError as error:
            raise SensorError(
                f"The BME280 at {address:#x} stopped answering ({error.strerror}). {CHECK_WIRES}"
            ) from None
        except SensorError as error:
            with suppress(OSError):
                self._bus.write(address, RESET, bytes([RESET_COMMAND]))
            raise SensorError(f"The BME280 at {address:#x} {error}. {CHECK_WIRES}") from None
        self._address = address
        return values

    def _find(self) -> int:
        found = []
        for address in self._candidates:
            with suppress(OSError):
                chip_id = self._bus.read(address, CHIP_ID, 1)[0]
                if chip_id == BME280_ID:
                    return address
                chip = OTHER_CHIPS.get(chip_id, "unknown")
                found.append(f"The chip at {address:#x} (id {chip_id:#x}) is {chip}.")
        if found:
            raise SensorError(f"{' '.join(found)} Fit a BME280.")
        tried = " or ".join(f"{address:#x}" for address in self._candidates)
        raise SensorError(f"No BME280 answers at {tried}. {CHECK_WIRES}")

    def _measure(self, address: int) -> Values:
        driver = self._calibrated_driver(address)
        frame = self._convert(address)
        if _is_blank(frame):  # A real value can hit a blank word by chance, but hardly twice.
            frame = self._convert(address)
        if _is_blank(frame):
            raise SensorError(f"gave blank registers ({frame.hex()})")
        self._copy.hold(DATA, frame)
        values = {
            "air_temp_c": driver.temperature,
            "humidity_pct": float(driver.humidity),  # The driver clamps to the int 100.
            "pressure_hpa": driver.pressure,
        }
        for quantity, (lowest, highest) in RATED_RANGES.items():
            if not lowest <= values[quantity] <= highest:
                raise SensorError(f"gave {quantity} outside {lowest} to {highest}")
        return values

    def _calibrated_driver(self, address: int) -> Adafruit_BME280:
        """The calibration is read every time: a swapped chip must not get the old one's."""
        trim = self._read_trim(address)
        if self._driver is None or trim != self._trim:
            if trim != self._read_trim(address) or any(len(set(block)) == 1 for block in trim):
                raise SensorError("gave a garbled calibration")
            for (register, _), block in zip(TRIM_BLOCKS, trim, strict=True):
                self._copy.hold(register, block)
            self._driver, self._trim = Adafruit_BME280(self._copy), trim
        return self._driver

    def _read_trim(self, address: int) -> list[bytes]:
        return [self._bus.read(address, register, length) for register, length in TRIM_BLOCKS]

    def _convert(self, address: int) -> bytes:
        for register, value in ((CONFIG, 0), (CTRL_HUM, HUMIDITY_X1), (CTRL_MEAS, FORCED_X1)):
            self._bus.write(address, register, bytes([value]))
        for _ in range(CONVERSION_WAITS):
            self._timer.sleep(CONVERSION_S)
            humidity_control, status, control = self._bus.read(address, CTRL_HUM, 3)
            if not status & MEASURING and control != FORCED_X1:
                break
        else:
            raise SensorError("never finished measuring")
        if (humidity_control & 0x07, control) != (HUMIDITY_X1, ASLEEP_X1):
            raise SensorError("reset while measuring")
        frame = self._bus.read(address, DATA, 8)
        if frame != self._bus.read(address, DATA, 8):  # I2C has no checksum.
            raise SensorError("gave two answers for one measurement")
        return frame


def _is_blank(frame: bytes) -> bool:
    """Whether a word is as after a reset (which reads as a believable 26 °C), or all 0 or 1."""
    words = (frame[:3], frame[3:6], frame[6:])
    return any(word.rstrip(b"\0") in (b"", b"\x80") or word[:2] == b"\xff\xff" for word in words)
