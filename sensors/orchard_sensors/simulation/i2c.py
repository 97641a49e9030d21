"""An I2C bus with a BME280 and an ADS1115 on it, register by register."""

import errno
import math
import os
import struct
from typing import Protocol

from orchard_sensors import ads1115, bme280


class Chip(Protocol):
    def read(self, register: int, length: int) -> bytes: ...

    def write(self, register: int, data: bytes) -> None: ...


class SimulatedI2C:
    def __init__(self) -> None:
        self.chips: dict[int, Chip | None] = {}  # By address; None is unplugged.

    def read(self, address: int, register: int, length: int) -> bytes:
        return self._chip(address).read(register, length)

    def write(self, address: int, register: int, data: bytes) -> None:
        self._chip(address).write(register, data)

    def _chip(self, address: int) -> Chip:
        if chip := self.chips.get(address):
            return chip
        raise OSError(errno.EIO, os.strerror(errno.EIO))


# The worked example of the BMP280 datasheet, and a humidity calibration of our own.
T1, T2, T3 = 27504, 26435, -1000
P1, P2, P3, P4, P5, P6, P7, P8, P9 = 36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000
H1, H2, H3, H4, H5, H6 = 75, 362, 0, 313, 50, 30
RESET_FRAME = bytes.fromhex("8000008000008000")


class SimulatedBme280:
    """A forced conversion copies `frame` into the data registers."""

    def __init__(self) -> None:
        self.frame = RESET_FRAME
        self.stuck_busy = False
        self.registers = bytearray(256)
        self.registers[bme280.CHIP_ID] = bme280.BME280_ID
        trim = (T1, T2, T3, P1, P2, P3, P4, P5, P6, P7, P8, P9, H1)
        struct.pack_into("<HhhHhhhhhhhhxB", self.registers, 0x88, *trim)
        trim_h = (H2, H3, H4 >> 4, (H5 & 0xF) << 4 | H4 & 0xF, H5 >> 4, H6)
        struct.pack_into("<hBbBbb", self.registers, 0xE1, *trim_h)
        self.reset()

    def reset(self) -> None:
        self.registers[bme280.CTRL_HUM : bme280.DATA + 8] = bytes(5) + RESET_FRAME

    def read(self, register: int, length: int) -> bytes:
        self.registers[bme280.STATUS] = 0xFF if self.stuck_busy else 0
        return bytes(self.registers[register : register + length])

    def write(self, register: int, data: bytes) -> None:
        if (register, data[0]) == (bme280.RESET, bme280.RESET_COMMAND):
            self.reset()
        elif register == bme280.CTRL_MEAS and data[0] & 0b11 in (0b01, 0b10):
            self.registers[bme280.DATA : bme280.DATA + 8] = self.frame
            self.registers[register] = data[0] & ~0b11  # Back to sleep.
        else:
            self.registers[register] = data[0]


def bme280_frame(air_temp_c: float, humidity_pct: float, pressure_hpa: float) -> bytes:
    """The data registers for this air: the datasheet's compensation, run backwards."""
    t_fine = min(max(air_temp_c, -100), 150) * 5120
    raw_t = (_solve(T3 / 64, T2, t_fine) + T1 / 1024) * 16384

    warmth = t_fine / 2 - 64000
    offset = (warmth**2 * P6 / 32768 + warmth * P5 * 2) / 4 + P4 * 65536
    scale = (1 + (P3 * warmth**2 / 524288 + P2 * warmth) / 524288 / 32768) * P1
    pascals = _solve(P9 / 2**35, 1 + P8 / 2**19, max(pressure_hpa, 0) * 100 - P7 / 16)
    raw_p = 1048576 - offset / 4096 - pascals * scale / 6250

    warmth = t_fine - 76800
    gain = 1 + H3 / 2**26 * warmth
    gain *= H2 / 65536 * (1 + H6 / 2**26 * warmth * gain)
    linear_pct = _solve(-H1 / 524288, 1, min(max(humidity_pct, 0), 100))
    raw_h = linear_pct / gain + H4 * 64 + H5 / 16384 * warmth
    raw_h += humidity_pct >= 100  # So that saturated air reads exactly 100.

    return (_word(raw_p, 20) << 44 | _word(raw_t, 20) << 20 | _word(raw_h, 16)).to_bytes(8, "big")


def _solve(square: float, linear: float, total: float) -> float:
    """The x near total/linear for which square·x² + linear·x = total."""
    return 2 * total / (linear + math.sqrt(linear**2 + 4 * square * total))


def _word(raw: float, bits: int) -> int:
    word = min(max(round(raw), 0), 2**bits - 1)
    return word + (word == 2 ** (bits - 1))  # Noise keeps a real chip off its reset value.


class SimulatedAds1115:
    FULL_SCALE_VOLTS = (6.144, 4.096, 2.048, 1.024, 0.512, 0.256, 0.256, 0.256)

    def __init__(self) -> None:
        self.volts = [0.0] * 4
        self.reset()

    def reset(self) -> None:
        self.registers = {ads1115.RESULT: bytes(2), ads1115.CONFIG: b"\x85\x83"}

    def read(self, register: int, length: int) -> bytes:
        return self.registers[register][:length]

    def write(self, register: int, data: bytes) -> None:
        self.registers[register] = data
        config = int.from_bytes(data, "big")
        if register == ads1115.CONFIG and config & ads1115.READY:
            volts = self.volts[config >> ads1115.CHANNEL_SHIFT & 0b11]
            count = round(volts / self.FULL_SCALE_VOLTS[config >> 9 & 0b111] * 32768)
            self.registers[ads1115.RESULT] = struct.pack(">h", min(max(count, -32768), 32767))
