"""python -m tests.faults"""

import shutil
import tempfile
import time
from pathlib import Path

import click

from tests.faults.orchard import SETUPS
from tests.faults.run import run


@click.command()
@click.option("--setup", "setups", type=click.Choice(SETUPS), multiple=True, default=SETUPS)
@click.option("--readings", default=100_000, show_default=True)
@click.option("--faults", default=50, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(setups, readings, faults, seed):
    """Kill and cut every hop while readings flow, then compare the store with `orchard clean`."""
    for setup in setups:
        directory, started = Path(tempfile.mkdtemp(prefix="orchard-faults-")), time.monotonic()
        click.echo(f"{setup}: logs are in {directory}, and stay there if the run fails.", err=True)
        outcome = run(directory, setup, readings, faults, seed, lambda t: click.echo(t, err=True))
        kinds = ", ".join(f"{kind} ×{count}" for kind, count in sorted(outcome.faults.items()))
        click.echo(
            f"{setup}: {outcome.readings:,} readings, {outcome.faults.total()} faults ({kinds}), "
            f"{time.monotonic() - started:.0f} s. None lost; the store equals `orchard clean`."
        )
        shutil.rmtree(directory)


main()
