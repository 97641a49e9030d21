"""Simulated nodes' messages, with five quantities a reading and some sensor faults."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from tests.stream_data import weather, wire_readings

STEP_S = 600
READINGS_A_MESSAGE = 500  # As our node sends a backlog.
DISTINCT_SERIES = 40


class Load(NamedTuple):
    series: list[list[dict[str, float]]]
    nodes: int

    @property
    def reading_count(self) -> int:
        return self.nodes * len(self.series[0])

    def of_node(self, number: int) -> list[dict[str, float]]:
        return self.series[number % len(self.series)]

    def messages(self, size: int = READINGS_A_MESSAGE) -> Iterator[tuple[str, float, bytes]]:
        """Node, last time and payload. The nodes take turns."""
        for first in range(0, len(self.series[0]), size):
            parts = [readings[first : first + size] for readings in self.series]
            payloads = [msgspec.json.encode({"boot": "b1", "readings": part}) for part in parts]
            for number in range(self.nodes):
                kind = number % len(parts)
                yield f"n{number}", parts[kind][-1]["time"], payloads[kind]


def simulate(nodes: int, readings_a_node: int) -> Load:
    """The readings end before now."""
    start_s = int(time.time()) - 2 * readings_a_node * STEP_S
    frames = (
        weather(2 * readings_a_node, seed, start_s=start_s)[:readings_a_node]
        for seed in range(DISTINCT_SERIES)
    )
    return Load([wire_readings(wide) for wide in frames], nodes)
