"""A node process: the real spool and publisher, fed from a file instead of sensors.

In its folder, `plan.json` lists the readings to take, in order, and `allowed` says how many of
them are due. `taken` counts those that are in the spool, and `done` appears once all are receipted.
"""

import json
import sys
from pathlib import Path

from orchard_core.mqtt import parse_url
from orchard_edge_node.publisher import Publisher
from orchard_edge_node.spool import Spool

READINGS_A_TICK = 25
TICK_S = 0.05


def read_count(path):
    return int(path.read_text()) if path.exists() else 0


def write_count(path, count):
    path.with_suffix(".new").write_text(str(count))
    path.with_suffix(".new").replace(path)


def main(directory, url):
    plan = json.loads((directory / "plan.json").read_text())
    spool = Spool(directory, "kernel-boot", capacity=len(plan) * 2)
    publisher = Publisher(parse_url(url), "farm", directory.name, spool)
    taken = read_count(directory / "taken")
    while taken < len(plan) or spool.depth:
        due = plan[taken : min(taken + READINGS_A_TICK, read_count(directory / "allowed"))]
        for reading in due:
            spool.append({k: v for k, v in reading.items() if k != "time"}, reading["time"])
        spool.flush()
        if due:  # Killed just before this, the node takes these readings twice.
            taken += len(due)
            write_count(directory / "taken", taken)
        publisher.pump(TICK_S)
    spool.close()
    (directory / "done").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
