"""Grad-CAM (Selvaraju et al. 2017) for EDIT: where a photo holds the evidence for a disease."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from orchard_models.networks.base import Network


def grad_cam(network: Network, picture: NDArray[np.uint8]) -> tuple[str, NDArray[np.float32]]:
    """The likeliest disease in a square RGB picture, and its map of that size, in 0..1."""
    seen: list[Tensor] = []
    image = torch.tensor(picture).permute(2, 0, 1)[None] / 255
    # The last layer whose patches reach the answer, with a decoder or without.
    *_, layer, _ = network.get_submodule("encoder.blocks").children()
    with layer.register_forward_hook(lambda *call: seen.append(call[-1])):
        logit, disease = network(image.requires_grad_(), None)["diseases"][0].max(0)
    (gradient,) = torch.autograd.grad(logit, seen)
    side = int(gradient.shape[1] ** 0.5)
    patches, gradient = (tokens[0, -(side**2) :] for tokens in (seen[0].detach(), gradient))
    heat = (patches @ gradient.mean(0)).relu().view(1, 1, side, side)
    heat = functional.interpolate(heat, picture.shape[:2], mode="bilinear")[0, 0]
    return network.spec.diseases[disease], (heat / heat.max().clamp(min=1e-12)).numpy()
