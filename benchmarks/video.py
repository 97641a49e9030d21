"""`orchard diagnose` on 1080p H.264 clips, beside only decoding them with OpenCV."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import run_command, show

ORCHARD = Path(sys.executable).with_name("orchard")
DECODE = "import cv2, sys\nclip = cv2.VideoCapture(sys.argv[1])\nwhile clip.read()[0]: pass"
RATE = 30
PIECE_S = 3
# A phone's bit rate and entropy coding, which set the cost of decoding.
PHONE = {"preset": "superfast", "b": "16M", "bf": "0", "g": "30"}


def film(folder: Path, subject: str) -> list[Path]:
    """A 3 s clip, and a 30 s one that repeats it: a fruit turning, or a walk past two leaves."""
    import av
    import cv2
    import numpy as np

    from orchard_fusion.drawn import draw_leaf
    from tests.fusion.films import Fruit, encode, walk

    if subject == "turning fruit":
        turn = Fruit(0).turn(1, PIECE_S * RATE, side_px=360)
        frames = (np.pad(p, ((0, 0), (140, 140), (0, 0)), "edge") for p, _ in turn)
    else:
        frames = walk([draw_leaf("rust", 1)[0], draw_leaf("scab", 2)[0]], 39, 12)
    grain = np.random.default_rng(0).integers(0, 8, (1200, 1920, 3), np.uint8)
    large = (
        cv2.add(cv2.resize(p, (1920, 1080)), grain[i : i + 1080]) for i, p in enumerate(frames)
    )
    short, long = encode(folder / "short.mp4", large, options=PHONE), folder / "long.mp4"
    with av.open(long, "w") as output, av.open(short) as source:
        stream = output.add_stream_from_template(source.streams.video[0])
        for repeat in range(10):
            source.seek(0)
            for packet in source.demux():
                if packet.size:
                    packet.dts = packet.pts = packet.pts + int(repeat * PIECE_S / packet.time_base)
                    packet.stream = stream
                    output.mux(packet)
    return [short, long]


def main() -> None:
    for subject in ("turning fruit", "walk"):
        with tempfile.TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
                clips = pool.submit(film, Path(folder), subject).result()
            for clip, length_s in zip(clips, (PIECE_S, 10 * PIECE_S), strict=True):
                ours = run_command([ORCHARD, "diagnose", "--json", clip])
                peer = run_command([sys.executable, "-c", DECODE, clip])
                show(
                    f"video: {subject}, {length_s} s of 1080p in {ours.seconds:.1f} s",
                    length_s * RATE / ours.seconds,
                    "frames/s",
                    peer=("OpenCV decoding alone", length_s * RATE / peer.seconds),
                    peak_mb=ours.peak_mb,
                )


if __name__ == "__main__":
    main()
