"""Times each page, and a diagnosis, over HTTP against `orchard serve` on a simulated orchard."""

import io
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import httpx
import numpy as np
from PIL import Image

from benchmarks import large_orchard
from benchmarks.measure import median_seconds, show
from orchard_fusion.drawn import draw_leaf

SIZES = ((20, 2_000), (200, 20_000))  # Blocks and diagnoses.
PAGE_LIMIT_MS = 300
REPEATS = 9
PAGES = (
    *("/", "/scout", "/nodes", "/reports", "/diagnoses/1", "/photos?block=Block 007&worst=1"),
    *(f"/block?name=Block 007&days={days}" for days in (7, 30, 240)),
    *("/api/v1/blocks", "/api/v1/blocks/Block 007", "/api/v1/diagnoses"),
)


def main() -> None:
    for blocks, diagnoses in SIZES:
        print(f"{blocks} blocks, {large_orchard.SEASON.days} days, {diagnoses:,} diagnoses")
        with tempfile.TemporaryDirectory() as folder:
            large_orchard.build(Path(folder), blocks, diagnoses)
            measure(Path(folder))


def measure(directory: Path) -> None:
    orchard = Path(sys.executable).with_name("orchard")
    command = [orchard, "serve", "--dir", directory, "--port=0", "--mqtt-listen=127.0.0.1:0"]
    started_s = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            words = (word for line in server.stderr for word in line.split())
            url = next(word for word in words if word.startswith("http://"))
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                client.get("/").raise_for_status()
                show("From start to the first Today page", time.perf_counter() - started_s, "s")
                _time_pages(client)
                _time_diagnoses(client, server.pid)
        finally:
            server.terminate()


def _time_pages(client: httpx.Client) -> None:
    slowest_ms = 0.0
    for path in PAGES:
        times_ms = [_milliseconds(lambda path=path: client.get(path)) for _ in range(REPEATS)]
        show(f"GET {path}", statistics.median(times_ms), f"ms (slowest {max(times_ms):.0f})")
        slowest_ms = max(slowest_ms, *times_ms)
    show("The slowest request of all", slowest_ms, f"ms (limit {PAGE_LIMIT_MS})")


def _time_diagnoses(client: httpx.Client, pid: int) -> None:
    """The peer only decodes the photo; we also receive, diagnose, draw and durably record it."""
    query = {"block": "Block 007", "taken_at": time.time() // 1}
    for label, size in (("1.2 MP", (1280, 960)), ("12 MP", (4000, 3000))):
        jpeg, serial = _photo(size), itertools.count()

        def upload(jpeg: bytes = jpeg, serial: itertools.count = serial) -> None:
            unique = jpeg + str(next(serial)).encode()  # Else it would be recorded only once.
            client.post("/api/v1/photos", params=query, content=unique).raise_for_status()

        encoded = np.frombuffer(jpeg, np.uint8)
        decode_s = median_seconds(lambda encoded=encoded: cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        rate = 1 / median_seconds(upload, REPEATS)
        job, peer = f"POST a {label} JPEG, with weather", ("cv2.imdecode", 1 / decode_s)
        show(job, rate, "photos/s", peer=peer, peak_mb=_peak_mb(pid))


def _photo(size: tuple[int, int]) -> bytes:
    """With a sensor's grain, so that it is as large as a real one."""
    leaf = cv2.resize(draw_leaf("scab", 0)[0], size)
    grain = np.random.default_rng(0).integers(0, 12, leaf.shape, np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(cv2.add(leaf, grain)).save(encoded, "JPEG", quality=92)
    return encoded.getvalue()


def _milliseconds(request: Callable[[], httpx.Response]) -> float:
    started_s = time.perf_counter()
    request().raise_for_status()
    return 1000 * (time.perf_counter() - started_s)


def _peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


if __name__ == "__main__":
    main()
