"""The `orchard-node` command. It uses argparse, since click would cost a Pi megabytes."""

import argparse
import ctypes
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchard_core import __version__
from orchard_core.errors import OrchardError
from orchard_edge_node import calibrate
from orchard_edge_node.calibration import load_calibration, save_calibration
from orchard_edge_node.check import check
from orchard_edge_node.daemon import Daemon
from orchard_edge_node.node import Node
from orchard_edge_node.settings import load_settings
from orchard_edge_node.station import Station, real_station, simulated_station
from orchard_sensors.mq135 import CLEAN_AIR_PPM

log = logging.getLogger(__name__)


def main(arguments: Sequence[str] | None = None) -> int:
    _release_free_memory()
    options = _parser().parse_args(arguments)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        options.dir.mkdir(parents=True, exist_ok=True)
        flags = {name: vars(options).get(name) for name in ("mqtt", "site", "node", "interval_s")}
        settings = load_settings(options.dir, **flags)
        station = (simulated_station if options.simulate else real_station)(options.dir, settings)
        return int(options.action(station, options))
    except (OrchardError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code if isinstance(error, OrchardError) else 1
    except KeyboardInterrupt:
        return 1


def _release_free_memory() -> None:
    """Imports leave megabytes of freed heap behind, which glibc keeps unless asked."""
    with suppress(OSError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def _run(station: Station, options: argparse.Namespace) -> int:
    settings = station.settings
    with Node(station.directory, settings, station.clock) as node:
        daemon = Daemon(station, node)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: daemon.stop())
        log.info(
            "%s/%s sends %s sensors to %s every %g s. Readings in the spool: %d.",
            settings.site,
            settings.node,
            "simulated" if options.simulate else "its",
            settings.mqtt,
            settings.interval_s,
            node.spool.depth,
        )
        daemon.run()
    return 0


def _check(station: Station, _options: argparse.Namespace) -> int:
    states = set()
    for part, state, detail in check(station):
        print(f"{part:7} {state:6} {detail}", flush=True)
        states.add(state)
    return 1 if "FAULT" in states else 0


def _calibrate(station: Station, options: argparse.Namespace) -> int:
    calibration = load_calibration(station.directory)
    done = [calibrate.set_offset(station, calibration, *pair) for pair in options.offset]
    done += [calibrate.match_reference(station, calibration, *pair) for pair in options.reference]
    if options.gas_ppm or not done:
        done.append(calibrate.calibrate_gas(station, calibration, options.gas_ppm or CLEAN_AIR_PPM))
    save_calibration(station.directory, calibration)
    print("\n".join(done))
    return 0


def _quantity_and_number(text: str) -> tuple[str, float]:
    quantity, _, number = text.partition("=")
    with suppress(ValueError):
        if quantity.strip() in calibrate.OFFSETS:
            return quantity.strip(), float(number)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not like air_temp_c=18.4. The quantities are {', '.join(calibrate.OFFSETS)}."
    )


def _concentration(text: str) -> float:
    with suppress(ValueError):
        if 1 <= float(text) <= 10_000:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is no number from 1 to 10000.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("orchard-node", description="An Orchardwatch sensor node.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        add = command.add_argument
        add("--dir", type=Path, required=True, help="The folder for node.toml and the spool.")
        add("--simulate", action="store_true", help="Use simulated sensors in made-up weather.")
        add("--mqtt", metavar="URL", help="mqtt://HOST:PORT or mqtts://HOST:PORT.")
        add("--site", help="The site's name. Default: the enrolled one, or 'orchard'.")
        add("--node", metavar="ID", help="This node's name. Default: the enrolled one.")
        return command

    add = add_command("run", _run, "Sample, spool and publish until stopped.").add_argument
    add("--interval", dest="interval_s", type=float, metavar="SECONDS", help="Default: 600.")
    add_command("check", _check, "Find what is wired, and say what is wrong.")
    summary = "Set the MQ-135's R0 in clean air or, with options, a sensor's offset."
    add = add_command("calibrate", _calibrate, summary).add_argument
    add("--gas-ppm", type=_concentration, help=f"Set R0 for this air. Default: {CLEAN_AIR_PPM:g}.")
    for option, meaning in (
        ("--offset", "Add this to every reading, such as air_temp_c=-0.4."),
        ("--reference", "Set the offset that makes the sensor read this now."),
    ):
        add(
            option,
            type=_quantity_and_number,
            action="append",
            default=[],
            metavar="QUANTITY=NUMBER",
            help=meaning,
        )
    return parser
