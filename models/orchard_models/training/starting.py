"""The network that a run starts from: a pretrained encoder, or an earlier model."""

from pathlib import Path

import torch

from orchard_core.errors import InputError
from orchard_models.networks.base import Network
from orchard_models.networks.registry import build_network
from orchard_models.spec import ModelSpec


def from_pretrained(spec: ModelSpec, weights: Path | None, seed: int) -> Network:
    torch.manual_seed(seed)
    network = build_network(spec)
    try:
        network.load_pretrained(weights)
    except Exception as error:  # The hub client, safetensors and torch each raise their own.
        reason = str(error).strip().splitlines()[0]
        raise InputError(
            f"The starting weights for {spec.arch} can't be loaded from "
            f"{weights or 'the model hub'} ({reason}). Name a safetensors file with --weights."
        ) from error
    return network


def from_earlier(spec: ModelSpec, earlier: Network, seed: int) -> Network:
    """What fits of the earlier network. Diseases that `spec` adds get fresh rows after the old."""
    torch.manual_seed(seed)
    network = build_network(spec)
    state = network.state_dict()
    for name, values in earlier.state_dict().items():
        if name in state:
            shared = tuple(map(slice, map(min, values.shape, state[name].shape)))
            state[name][shared] = values[shared]
    return network
