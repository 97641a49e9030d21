"""What a model file says about itself: class names, input layout and thresholds."""

from pathlib import Path

import msgspec

from orchard_core.errors import InputError
from orchard_core.quantities import QUANTITIES

FORMAT_VERSION = 1
METADATA_KEY = "orchardwatch"

# Name -> its class, under orchard_models.networks.
ARCHITECTURES = {
    "fusion": "fusion:Fusion",
    "fusion-large": "fusion:FusionLarge",
    "edit": "edit:Edit",
    "sparse-moe-sam": "sparse_moe_sam.network:SparseMoeSam",
    "sparse-moe-sam-mobile": "sparse_moe_sam.network:SparseMoeMobile",
    "dinov2": "dinov2:Dinov2",
}

ORGANS = ("leaf", "fruit", "other_plant", "none")
BACKGROUND, SOUND, LESION = range(3)  # The values of a mask.
SEVERAL_DISEASES = "complex"  # The label for a leaf with too many diseases to name.

WINDOW_DAYS = 21
WINDOW_HOURS = WINDOW_DAYS * 24
WINDOW_QUANTITIES = tuple(QUANTITIES)


class Thresholds(msgspec.Struct, frozen=True):
    present: float = 0.7  # A further disease is listed from this probability.
    diseased: float = 0.5  # Below this, the likeliest disease is only a candidate.
    healthy: float = 0.55  # "Healthy" needs this probability...
    healthy_lesion_pct: float = 2.0  # ...and no more lesion area than this in the mask.
    other_plant: float = 0.999  # High, as unfamiliar apple leaves raise this output too.
    no_plant: float = 0.5
    lesion: float = 0.5  # A pixel of tissue is lesion from this probability.


# For a new model, where the usual ones don't suit its architecture.
ARCHITECTURE_THRESHOLDS = {
    # An IoU of J is highest when cut at J / (1 + J).
    "sparse-moe-sam": Thresholds(lesion=0.4),
    "sparse-moe-sam-mobile": Thresholds(lesion=0.4),
}


class ModelSpec(msgspec.Struct, frozen=True):
    arch: str
    diseases: tuple[str, ...]
    disease_organs: dict[str, tuple[str, ...]]
    image_px: int = 256
    window_hours: int = WINDOW_HOURS
    window_quantities: tuple[str, ...] = WINDOW_QUANTITIES
    trained_quantities: tuple[str, ...] = ()  # The others can't sway the answer.
    thresholds: Thresholds = Thresholds()
    options: dict[str, float | int | bool | str] = {}  # Settings of the architecture.
    format_version: int = FORMAT_VERSION


def decode_spec(text: str, file: Path) -> ModelSpec:
    try:
        if msgspec.json.decode(text, type=dict).get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{file} needs a newer Orchardwatch. Upgrade to use it.")
        return msgspec.json.decode(text, type=ModelSpec)
    except msgspec.DecodeError as error:
        raise not_a_model(file) from error


def not_a_model(file: Path) -> InputError:
    return InputError(f"{file} is no Orchardwatch model. Make one with `orchard model train`.")
