import pytest

from orchard_edge_node.clock import SimulatedClock
from orchard_sensors.simulation.bench import Bench, Conditions


@pytest.fixture
def timer():
    return SimulatedClock()


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.expose(Conditions(18.4, 61.0, 1008.0, 14.0625, 420.0, 0.0, 0.0))
    return bench
