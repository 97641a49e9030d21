"""`orchard clean`, `import` and `export`, each beside pandas reading and writing the same CSV.

The readings are simulated: five quantities every ten minutes, with faults. Whole processes are
timed. pandas copies the logger's file; `clean` and `export` print five times as many rows.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.measure import run_command, show
from tests.stream_data import weather

ROWS_A_YEAR = 52_560
START_S = 1_420_070_400  # 2015
ORCHARD = Path(sys.executable).with_name("orchard")
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.stdout, index=False)"


def write_file(path: Path, nodes: int, years: int) -> int:
    frames = {
        f"node-{number}": weather(years * ROWS_A_YEAR, number, faulty=False, start_s=START_S)
        for number in range(nodes)
    }
    table = pd.concat(frames, names=["node"]).reset_index()
    table.loc[::997, "air_temp_c"] += 9
    table.loc[::1499, "soil_temp_c"] = 85
    table["time"] = table["time"].to_numpy("datetime64[s]").astype(str) + "Z"
    table = table[table.index % 5000 > 20]
    table.to_csv(path, index=False)
    return len(table)


def compare(folder: Path, nodes: int, years: int) -> None:
    file, printed = folder / "station.csv", folder / "printed.csv"
    with ProcessPoolExecutor(1) as elsewhere:  # A child's peak memory starts at its parent's.
        rows = elsewhere.submit(write_file, file, nodes, years).result()
    peer = ("pandas", rows / run_command([sys.executable, "-c", PANDAS, file], printed).seconds)
    for arguments in (
        ["clean", file],
        ["import", file, "--dir", folder],
        ["export", "--dir", folder],
    ):
        run = run_command([ORCHARD, *arguments], printed)
        job = f"{arguments[0]}, {nodes} x {years} node-years, {run.seconds:.1f} s"
        show(job, rows / run.seconds, "readings/s", peer=peer, peak_mb=run.peak_mb)


if __name__ == "__main__":
    for shape in ((1, 1), (1, 10), (10, 1)):
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), *shape)
