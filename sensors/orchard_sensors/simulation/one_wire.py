"""The files through which Linux shows a DS18B20."""

import os
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=512)
def w1_slave_text(temp_c: float, *, crc_ok: bool = True) -> str:
    sixteenths = min(max(round(temp_c * 16), -32768), 32767)
    scratchpad = sixteenths.to_bytes(2, "little", signed=True) + bytes.fromhex("4b467fff0c10")
    crc = _crc8(scratchpad)
    frame = f"{scratchpad.hex(' ')} {crc if crc_ok else crc ^ 1:02x}"
    verdict = "YES" if crc_ok else "NO"
    return f"{frame} : crc={crc:02x} {verdict}\n{frame} t={int(sixteenths * 62.5)}\n"


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x8C if crc & 1 else 0)
    return crc


class SimulatedProbe:
    def __init__(self, devices: Path, rom_id: str = "28-00000a1b2c3d") -> None:
        self.file = devices / rom_id / "w1_slave"
        self._text: str | None = None
        devices.mkdir(parents=True, exist_ok=True)

    def show(self, text: str) -> None:
        if text == self._text:
            return
        if self._text is None:
            self.file.parent.mkdir(exist_ok=True)
        # In place: emptying the file first would make ext4 write it to disk at each change.
        with os.fdopen(os.open(self.file, os.O_WRONLY | os.O_CREAT, 0o644), "wb", 0) as file:
            file.truncate(file.write(text.encode()))
        self._text = text

    def unplug(self) -> None:
        if self.file.exists():
            self.file.unlink()
            self.file.parent.rmdir()
        self._text = None
