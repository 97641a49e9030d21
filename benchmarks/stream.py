"""The stream beside Telegraf, InfluxDB alone and a plain paho loop, on real servers."""

import tempfile
from pathlib import Path
from statistics import median

import click

from benchmarks.measure import show
from benchmarks.streaming import backlog, live
from benchmarks.streaming.contenders import Servers
from benchmarks.streaming.load import simulate

JOBS = ("backlog", "embedded", "live")
BACKLOG_NODES = 1_000
BACKLOG_READINGS_A_NODE = (100, 1_000)
TURNS = 3  # The first meets servers that are still cold.
LIVE_NODES = 10_000
LIVE_RATE = 2_000
RATE = "readings/s"


def time_backlog(servers: Servers, telegraf: Path | None) -> None:
    for count in BACKLOG_READINGS_A_NODE:
        load = simulate(BACKLOG_NODES, count)
        job = f"backlog of {load.reading_count:,}, MQTT -> Kafka -> InfluxDB"
        our_rates, peer_rates = [], []
        for _ in range(TURNS):
            with servers.orchardwatch() as running:
                our_rates.append(backlog.through_servers(running, load))
                peak_mb = running.ingest.peak_mb
            if telegraf:
                with servers.telegraf(telegraf, messages_in_flight=200) as running:
                    peer_rates.append(backlog.through_servers(running, load))
        ours = median(our_rates)
        if telegraf:
            show(job, ours, RATE, peer=("Telegraf", median(peer_rates)))
        for name, points in (("the same points", ("raw", "cleaned")), ("raw only", ("raw",))):
            peer = f"InfluxDB alone, {name}", backlog.influx_alone(servers, load, points)
            show(job, ours, RATE, peer=peer, peak_mb=peak_mb)


def time_embedded(servers: Servers) -> None:
    for count in BACKLOG_READINGS_A_NODE:
        load, directory = simulate(BACKLOG_NODES, count), servers.directory / f"embedded-{count}"
        ours, peak_mb = backlog.embedded(directory, load)
        stored_bytes = sum(path.stat().st_size for path in directory.glob("readings.sqlite3*"))
        peer = "plain paho loop", backlog.plain_paho_loop(directory, servers.mosquitto.url, load)
        show(f"backlog of {load.reading_count:,}, embedded", ours, RATE, peer=peer, peak_mb=peak_mb)
    show("SQLite store with its log", stored_bytes / load.reading_count, "bytes/reading")


def time_live(servers: Servers, telegraf: Path | None, seconds: int) -> None:
    load = simulate(LIVE_NODES, max(LIVE_RATE * seconds // LIVE_NODES + 1, 60))
    contenders = {"Orchardwatch": servers.orchardwatch()}
    if telegraf:
        contenders["Telegraf"] = servers.telegraf(telegraf, messages_in_flight=10_000)
    for name, contender in contenders.items():
        with contender as running:
            held, peak_mb = live.hold(running, load, LIVE_RATE, seconds), running.ingest.peak_mb
        job = f"live, {LIVE_NODES:,} nodes for {seconds} s, {name}"
        show(job, held.messages_per_s, "messages/s stored", peak_mb=peak_mb)
        show(job, held.in_time_pct, f"% queryable within 2 s; p99 {held.p99_s:.2f} s")


@click.command()
@click.option(
    "--telegraf",
    envvar="TELEGRAF",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Telegraf binary with the MQTT, Kafka, InfluxDB and JSON plugins. Also $TELEGRAF.",
)
@click.option("--only", "jobs", type=click.Choice(JOBS), multiple=True, default=JOBS)
@click.option("--live-seconds", default=300, show_default=True)
def main(telegraf: Path | None, jobs: tuple[str, ...], live_seconds: int) -> None:
    """Peak memory is that of the process that writes to the store."""
    with tempfile.TemporaryDirectory() as directory, Servers() as servers:
        servers.start(Path(directory))
        if "backlog" in jobs:
            time_backlog(servers, telegraf)
        if "embedded" in jobs:
            time_embedded(servers)
        if "live" in jobs:
            time_live(servers, telegraf, live_seconds)


if __name__ == "__main__":
    main()
