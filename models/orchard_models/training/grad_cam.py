"""Grad-CAM for EDIT: where a photo holds the evidence for a disease."""

from contextlib import ExitStack

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from orchard_models.networks.edit import Edit


def grad_cam(network: Edit, picture: NDArray[np.uint8]) -> tuple[str, NDArray[np.float32]]:
    """The likeliest disease in a square RGB picture, and its map of that size, in 0..1.

    The class token reads every layer, so their maps are added. Each patch is weighed by its own
    gradient: the mean gradient suits a network that pools, but here it lights up the background.
    """
    seen: list[Tensor] = []
    image = torch.tensor(picture).permute(2, 0, 1)[None] / 255
    with ExitStack() as hooks:
        for norm in network.norms_before_class_token():
            hooks.enter_context(norm.register_forward_hook(lambda *call: seen.append(call[-1])))
        logit, disease = network(image.requires_grad_(), None)["diseases"][0].max(0)
    gradients = torch.stack(torch.autograd.grad(logit, seen))  # (layers, 1, tokens, channels)
    evidence = (torch.stack(seen).detach() * gradients).sum((0, 1, 3))
    side = int(len(evidence) ** 0.5)
    heat = evidence[-(side**2) :].relu().view(1, 1, side, side)
    heat = functional.interpolate(heat, picture.shape[:2], mode="bilinear")[0, 0]
    return network.spec.diseases[disease], (heat / heat.max().clamp(min=1e-12)).numpy()
