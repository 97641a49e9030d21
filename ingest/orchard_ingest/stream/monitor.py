"""The health and Prometheus metrics of the stages that one process runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from orchard_ingest.stream.bridge import Bridge
from orchard_ingest.stream.progress import Progress
from orchard_ingest.stream.set_aside import SetAside

if TYPE_CHECKING:
    from orchard_ingest.stream.kafka.consumer import Consumer


@dataclass(eq=False)
class Monitor:
    set_aside: SetAside
    bridge: Bridge | None = None
    consumer: "Consumer | None" = None

    def hops(self) -> dict[str, Progress]:
        hops = {}
        if self.bridge:
            hops["mqtt"] = self.bridge.subscriber.progress
            hops[self.bridge.sink.hop] = self.bridge.progress
        if self.consumer:
            hops["ingest"] = self.consumer.kafka_progress
            hops["store"] = self.consumer.store_progress
        return hops

    def health(self) -> dict[str, Any]:
        """For JSON: `ok` while every hop does its work, and for each "ok" or what is wrong."""
        problems = {name: hop.problem for name, hop in self.hops().items()}
        return {
            "ok": not any(problems.values()),
            "hops": {name: problem or "ok" for name, problem in problems.items()},
        }

    def metrics(self) -> bytes:
        """In Prometheus's text format."""
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("orchard_hop_up", "Whether the hop does its work", labels=["hop"])
        idle = GaugeMetricFamily("orchard_hop_idle_seconds", "Since it last did", labels=["hop"])
        failures = CounterMetricFamily("orchard_hop_failures", "Failed attempts", labels=["hop"])
        for name, hop in self.hops().items():
            up.add_metric([name], not hop.problem)
            idle.add_metric([name], hop.idle_s)
            failures.add_metric([name], hop.failures)
        yield from (up, idle, failures)
        yield GaugeMetricFamily("orchard_set_aside_messages", "Kept on disk", len(self.set_aside))
        if self.bridge:
            yield from _bridge_metrics(self.bridge)
        if self.consumer:
            yield from _consumer_metrics(self.consumer)


def _bridge_metrics(bridge: Bridge) -> Iterator[Metric]:
    yield CounterMetricFamily("orchard_bridge_messages", "MQTT messages handled", bridge.messages)
    yield CounterMetricFamily("orchard_bridge_readings", "Readings handed over", bridge.readings)
    yield GaugeMetricFamily("orchard_bridge_lag_messages", "Waiting in memory", len(bridge.inbox))
    yield CounterMetricFamily(
        "orchard_bridge_deferred_messages", "Left for the node to resend", bridge.inbox.dropped
    )


def _consumer_metrics(consumer: "Consumer") -> Iterator[Metric]:
    yield CounterMetricFamily("orchard_ingest_readings", "Readings stored", consumer.readings)
    lag = GaugeMetricFamily("orchard_kafka_lag_records", "Not yet stored", labels=["partition"])
    for partition, offsets in consumer.offsets.items():
        lag.add_metric([str(partition)], offsets.lag)
    yield lag
