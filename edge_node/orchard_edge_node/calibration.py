"""What `orchard-node calibrate` found, kept in DIR/calibration.json."""

from pathlib import Path
from typing import Annotated

import msgspec

from orchard_core.errors import InputError
from orchard_core.files import write_durably
from orchard_sensors import mq135

CALIBRATION_FILE = "calibration.json"
FORMAT_VERSION = 1


class GasCalibration(msgspec.Struct):
    r0_ohm: Annotated[float, msgspec.Meta(ge=1, le=1e9)]
    circuit: mq135.Circuit  # R0 holds only for the circuit that it was measured with.


class Calibration(msgspec.Struct):
    version: int = FORMAT_VERSION
    gas: GasCalibration | None = None
    # By sensor identity, then quantity, so that a replacement starts without the old offsets.
    offsets: dict[str, dict[str, float]] = {}


def load_calibration(directory: Path) -> Calibration:
    path = directory / CALIBRATION_FILE
    try:
        calibration = msgspec.json.decode(path.read_bytes(), type=Calibration)
    except FileNotFoundError:
        return Calibration()
    except (msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"Can't read {path}: {error}. Delete it and calibrate again.") from None
    if calibration.version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer orchard-node. Upgrade this one.")
    return calibration


def save_calibration(directory: Path, calibration: Calibration) -> None:
    text = msgspec.json.format(msgspec.json.encode(calibration))
    write_durably(directory / CALIBRATION_FILE, text + b"\n")
