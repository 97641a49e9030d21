"""A weekly report through `orchard report`, at 20 and at 200 blocks; and the whole demo."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.large_orchard import build
from benchmarks.measure import run_command, show

ORCHARD = Path(sys.executable).with_name("orchard")


def main() -> None:
    for blocks in (20, 200):
        with TemporaryDirectory() as folder:
            build(Path(folder), blocks, diagnoses=100 * blocks)
            run = run_command([ORCHARD, "report", "--dir", folder])
        job = f"weekly report, {blocks} blocks, {100 * blocks:,} diagnoses"
        show(job, run.seconds, "s", peak_mb=run.peak_mb)
    with TemporaryDirectory() as folder:
        run = run_command([ORCHARD, "demo", "--exit", "--dir", folder])
    show("orchard demo --exit", run.seconds, "s", peak_mb=run.peak_mb)


if __name__ == "__main__":
    main()
