"""Assembles Sparse-MoE-SAM, and runs its three training phases (section 4.7)."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from orchard_models.networks.base import Network, Outputs
from orchard_models.networks.blocks import conv_block, resize
from orchard_models.networks.options import read_options
from orchard_models.networks.sparse_moe_sam import EXPERTS
from orchard_models.networks.sparse_moe_sam.attention import SparseAttention
from orchard_models.networks.sparse_moe_sam.decoder import CoarseStage, FineStage
from orchard_models.networks.sparse_moe_sam.encoders import Encoder, MobileEncoder, SamEncoder
from orchard_models.networks.sparse_moe_sam.experts import Mixture, Routing
from orchard_models.networks.sparse_moe_sam.pyramid import AtrousPyramid
from orchard_models.spec import ModelSpec


class Phase(IntEnum):
    DECODER = 1  # The pretrained encoder rests; only the masks' loss counts.
    JOINT = 2
    SPECIALISE = 3  # A stronger balance loss, dropout in the gates, fixed batch statistics.


JOINT_FROM, SPECIALISE_FROM = 0.1, 0.85  # Shares of the run.
BALANCE_WEIGHTS = {Phase.JOINT: 0.01, Phase.SPECIALISE: 0.05}
SPARSITY_WEIGHT = 0.001
GATE_DROPOUT = 0.1
LAST_TEMPERATURE = 0.1  # Of the Gumbel noise, which starts at 1.


class Options(msgspec.Struct, forbid_unknown_fields=True):
    keep_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.1  # The paper's ρ; 1 is dense.
    experts: bool = True  # Without them, each mixture is one plain convolution.
    aspp: bool = True


class SparseMoe(Network):
    """What both forms share: all that follows the encoder."""

    decoder_widths: ClassVar[tuple[int, int, int]]  # At strides 8, 4 and 2.
    pretrained_rate_scale: ClassVar[float]

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        options = read_options(spec, Options)
        names = EXPERTS if options.experts else dict.fromkeys(EXPERTS, ("standard",))
        wide, middle, narrow = self.decoder_widths
        self.phase = Phase.JOINT
        self.encoder = self.create_encoder(options.keep_share)
        at_2, at_4, at_8, at_16 = self.encoder.widths
        self.neck = Mixture(at_16, names["neck"], temperature=1.0)
        self.narrow, self.lateral = conv_block(at_16, wide), conv_block(at_8, wide)
        self.pyramid = (
            AtrousPyramid(wide, spec.image_px // 8, options.keep_share) if options.aspp else None
        )
        self.coarse = CoarseStage(wide, at_4, middle, names["coarse"])
        self.fine = FineStage(middle, at_2, narrow, names["fine"], spec.image_px // 2)

    def create_encoder(self, keep_share: float) -> Encoder:
        raise NotImplementedError

    def load_pretrained(self, weights: Path | None) -> None:
        self.encoder.load_pretrained(weights)

    def rate_scale(self, parameter_name: str) -> float:
        if parameter_name.startswith("encoder.pretrained."):
            return self.pretrained_rate_scale * self.encoder.trains(parameter_name.split(".", 2)[2])
        return 1 / 3 if ".gate." in parameter_name else 1.0

    def set_progress(self, share_done: float) -> None:
        self.phase = Phase(1 + (share_done >= JOINT_FROM) + (share_done >= SPECIALISE_FROM))
        last_phase = self.phase is Phase.SPECIALISE
        for name, parameter in self.encoder.pretrained.named_parameters():
            parameter.requires_grad_(self.phase > Phase.DECODER and self.encoder.trains(name))
        for module in self.modules():
            if isinstance(module, SparseAttention):
                module.temperature = LAST_TEMPERATURE**share_done
            elif isinstance(module, Mixture):
                module.gate_dropout.p = GATE_DROPOUT * last_phase
            elif isinstance(module, nn.BatchNorm2d):
                # A gate's norm, the only one that is not affine, must go on centring its experts.
                module.training = not (last_phase and module.affine)

    def own_losses(self, outputs: Outputs) -> dict[str, Tensor]:
        if self.phase is Phase.DECODER:
            return {}
        # The paper's L1 norm of softmax weights is always 1; their entropy does favour few keys.
        losses = {"sparsity": SPARSITY_WEIGHT * outputs["attention_entropy"]}
        if "imbalance" in outputs:
            losses["balance"] = BALANCE_WEIGHTS[self.phase] * outputs["imbalance"]
        return losses

    def forward(self, image: Tensor, window: Tensor) -> Outputs:
        return self.decode(self.encoder(self.standardise(image)))

    def decode(self, grids: list[Tensor]) -> Outputs:
        """`routing` (B, experts, H / 2, W / 2) holds each expert's weight, in EXPERTS' order."""
        at_2, at_4, at_8, at_16 = grids
        deep, neck_routing = self.neck(at_16)
        deep = resize(self.narrow(deep), at_8) + self.lateral(at_8)
        if self.pyramid:
            deep = deep + self.pyramid(deep)
        coarse, coarse_tissue, coarse_routing = self.coarse(deep, at_4)
        tissue, fine_routing = self.fine(coarse, coarse_tissue, at_2)
        routings = [r for r in (neck_routing, coarse_routing, fine_routing) if r]
        outputs = {"tissue": tissue}
        if self.training:
            outputs["coarse_tissue"] = resize(coarse_tissue, tissue)
            return outputs | self._regularised(routings)
        if routings:
            maps = [functional.interpolate(r.weights, at_2.shape[2:]) for r in routings]
            outputs["routing"] = torch.cat(maps, dim=1)
        return outputs

    def _regularised(self, routings: list[Routing]) -> Outputs:
        attentions = (m for m in self.modules() if isinstance(m, SparseAttention))
        entropies = [m.entropy for m in attentions if m.entropy is not None]
        terms = {"attention_entropy": entropies, "imbalance": [r.imbalance() for r in routings]}
        return {name: torch.stack(values).mean() for name, values in terms.items() if values}


class SparseMoeSam(SparseMoe):
    learning_rate = 2e-3
    pretrained_rate_scale = 0.075
    decoder_widths = (128, 64, 32)
    caches_frozen = True
    encoder: SamEncoder

    def create_encoder(self, keep_share: float) -> Encoder:
        return SamEncoder(self.spec.image_px, keep_share)

    def encode_frozen(self, image: Tensor) -> Tensor:
        return self.encoder.pretrained.encode_frozen(self.standardise(image))

    def finish(self, image: Tensor, frozen: Tensor) -> Outputs:
        return self.decode(self.encoder(self.standardise(image), frozen))


class SparseMoeMobile(SparseMoe):
    learning_rate = 4e-3
    pretrained_rate_scale = 0.3
    decoder_widths = (64, 48, 24)

    def create_encoder(self, keep_share: float) -> Encoder:
        return MobileEncoder(self.spec.image_px, keep_share)
