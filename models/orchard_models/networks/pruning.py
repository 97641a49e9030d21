"""Structured pruning: whole hidden channels go, so the network is smaller and quicker."""

import torch
from timm.models._efficientnet_blocks import UniversalInvertedResidual
from torch import Tensor, nn

from orchard_models.networks.blocks import FeedForward

CHANNEL_GROUP = 16  # ONNX Runtime's convolutions work on this many channels at a time.


@torch.no_grad()
def prune_hidden_channels(network: nn.Module, kept_share: float) -> None:
    """Keep, in each bottleneck and MLP, the channels whose weights in and out are largest."""
    for block in network.modules():
        if isinstance(block, UniversalInvertedResidual):
            hidden = [*block.pw_exp.modules(), *block.dw_mid.modules()]
            last_norm = [layer for layer in hidden if isinstance(layer, nn.BatchNorm2d)][-1]
            _narrow(hidden, block.pw_proj.conv, last_norm.weight.abs(), kept_share)
        elif isinstance(block, FeedForward):
            widen = block[1]
            _narrow([widen], block[3], widen.get_parameter("weight").norm(dim=1), kept_share)


def _narrow(hidden: list[nn.Module], reader: nn.Module, size: Tensor, kept_share: float) -> None:
    reading = reader.get_parameter("weight")
    importance = size * reading.transpose(0, 1).flatten(1).norm(dim=1)
    count = CHANNEL_GROUP * max(1, round(len(size) * kept_share / CHANNEL_GROUP))
    kept = importance.topk(count).indices.sort().values
    reading.set_(reading[:, kept])  # type: ignore[call-overload]
    for layer in hidden:
        for values in *layer.parameters(recurse=False), *layer.buffers(recurse=False):
            if values.ndim:
                values.set_(values[kept])  # type: ignore[call-overload]
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.groups = count
