"""Builds a network from its spec. A module is imported only when its architecture is asked for."""

import pkgutil

from orchard_core.errors import UsageError
from orchard_models.networks.base import Network
from orchard_models.spec import ARCHITECTURES, ModelSpec


def build_network(spec: ModelSpec) -> Network:
    """A network with random weights."""
    if spec.arch not in ARCHITECTURES:
        raise UsageError(f"No architecture {spec.arch!r}. Choose from {', '.join(ARCHITECTURES)}.")
    network: Network = pkgutil.resolve_name(f"{__package__}.{ARCHITECTURES[spec.arch]}")(spec)
    return network
