"""Small forms of the papers' networks, and a tiny set for them to learn."""

import numpy as np
import torch

from orchard_fusion.drawn import draw_leaf
from orchard_models.examples import Example, Photos
from orchard_models.networks.sparse_moe_sam.encoders import SamEncoder
from orchard_models.networks.sparse_moe_sam.network import SparseMoeSam
from orchard_models.spec import ModelSpec
from orchard_models.training.batches import TrainingSet
from orchard_models.training.loop import Plan, Trainer

SIDE_PX = 64
DISEASES = ("rust", "scab")


def small_spec(arch, **options):
    organs = dict.fromkeys(DISEASES, ("leaf",))
    return ModelSpec(arch, DISEASES, organs, image_px=SIDE_PX, options=options)


class SmallSam(SparseMoeSam):
    """Two narrow blocks in place of SAM's twelve; one is frozen."""

    decoder_widths = (32, 16, 16)

    def create_encoder(self, keep_share):
        return SamEncoder(SIDE_PX, keep_share, width=64, depth=2)


def tiny_photos():
    examples = []
    for seed, condition in enumerate(["healthy", *DISEASES] * 2):
        diseases = () if condition == "healthy" else (condition,)
        picture, mask = draw_leaf(condition, seed, 25 if diseases else None)
        close_up = np.s_[160:352:3, 160:352:3]
        examples.append(Example(picture[close_up], "leaf", diseases, mask[close_up]))
    return Photos(
        examples, np.stack([e.image for e in examples]), np.stack([e.mask for e in examples])
    )


def tiny_set(spec):
    return TrainingSet(tiny_photos(), spec, None, torch.device("cpu"))


def trained(build, spec, steps, **plan):
    """The network after learning the tiny set, and that set as one batch."""
    torch.manual_seed(0)
    network, data = build(spec), tiny_set(spec)
    Trainer(network, data, Plan(steps, batch_size=4, altered_share=0, **plan)).run()
    return network, data.batch(torch.arange(len(data.images)))


def as_bytes(image):
    return (255 * image).round().byte().permute(1, 2, 0).numpy()
