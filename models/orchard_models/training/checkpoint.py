"""A network's trainable weights, as safetensors beside its model file. Nothing is pickled."""

from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from orchard_core.errors import InputError
from orchard_core.files import write_durably
from orchard_models.networks.base import Network
from orchard_models.networks.registry import build_network
from orchard_models.spec import METADATA_KEY, ModelSpec, decode_spec

MEMORY_PREFIX = "memory."


def weights_path(model: Path) -> Path:
    return model.with_suffix(".safetensors")


def write_tensors(path: Path, tensors: dict[str, Tensor], spec: ModelSpec) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_durably(path, save(plain, {METADATA_KEY: msgspec.json.encode(spec).decode()}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], ModelSpec]:
    try:
        with safe_open(path, "pt") as file:
            spec = decode_spec((file.metadata() or {}).get(METADATA_KEY, ""), path)
            return {name: file.get_tensor(name) for name in file.keys()}, spec  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{path} can't be read ({error}). `orchard model train` writes it beside the model."
        ) from error


def save_network(network: Network, model: Path) -> None:
    """Matrices are kept in half precision; the small vectors need the full range."""
    memory = {MEMORY_PREFIX + name: values for name, values in network.memory.items()}
    state = {
        name: tensor.half() if tensor.ndim > 1 and tensor.is_floating_point() else tensor
        for name, tensor in (network.state_dict() | memory).items()
    }
    write_tensors(weights_path(model), state, network.spec)


def load_network(model: Path) -> Network:
    state, spec = read_tensors(weights_path(model))
    network = build_network(spec)
    remembered = [name for name in state if name.startswith(MEMORY_PREFIX)]
    network.memory = {name.removeprefix(MEMORY_PREFIX): state.pop(name) for name in remembered}
    network.load_state_dict(state)
    return network.eval()
