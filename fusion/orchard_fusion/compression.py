"""Makes smaller forms of a model, and measures each. It needs torch."""

import random
import statistics
import timeit
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from orchard_core.errors import UsageError
from orchard_fusion.datasets.decoding import decode_photos
from orchard_fusion.evaluation.metrics import Figures, masks, naming
from orchard_fusion.evaluation.outcomes import examine_all
from orchard_fusion.examiner import Examiner
from orchard_fusion.lessons import finish_model, prepare_output
from orchard_models.examples import Example, WeatherPool
from orchard_models.networks.base import Network
from orchard_models.networks.fusion import Fusion
from orchard_models.networks.pruning import prune_hidden_channels
from orchard_models.runtime import Model
from orchard_models.training.batches import TrainingSet
from orchard_models.training.checkpoint import load_network
from orchard_models.training.loop import OnProgress, Plan, Trainer, best_device
from orchard_models.training.quantise import quantise
from orchard_models.training.starting import from_earlier

CALIBRATION_PHOTOS = 64
SHOWN = ("right", "wrong", "exact_set", "lesion_iou", "severity_error_points")


def write_int8(model: Path, examples: Sequence[Example], out: Path, seed: int) -> None:
    chosen = random.Random(seed).sample(examples, min(CALIBRATION_PHOTOS, len(examples)))
    quantise(model, out, decode_photos(chosen, Model(model).spec.image_px).images)


def pruned(model: Path, kept_share: float) -> Network:
    network = _fusion(model)
    if "kept_share" in network.spec.options:
        raise UsageError(f"{model} is pruned already. Prune the model that it came from.")
    prune_hidden_channels(network, kept_share)
    network.spec = replace(network.spec, options=network.spec.options | {"kept_share": kept_share})
    return network


def student(model: Path, seed: int) -> Network:
    """The next smaller network: `fusion` for `fusion-large`, else a shallow `fusion`."""
    teacher = _fusion(model)
    options = teacher.spec.options | {"shallow": teacher.spec.arch == "fusion"}
    return from_earlier(replace(teacher.spec, arch="fusion", options=options), teacher, seed)


def teach(
    network: Network,
    model: Path,
    examples: Sequence[Example],
    pool: WeatherPool | None,
    plan: Plan,
    out: Path,
    on_progress: OnProgress,
) -> None:
    """Train the network on the labels and on the answers of `model`, and write it."""
    prepare_output(out)
    teacher = load_network(model)
    if unknown := {d for e in examples for d in e.diseases or ()} - set(teacher.spec.diseases):
        raise UsageError(f"{model} does not know {min(unknown)}. Train it on these photos first.")
    photos = decode_photos(examples, network.spec.image_px)
    data = TrainingSet(photos, network.spec, pool, best_device())
    finish_model(Trainer(network, data, plan, teacher), out, on_progress)


def measure(model: Path, examples: Sequence[Example]) -> Figures:
    """Size, the time of one photo on two threads, and accuracy."""
    timed = Model(model, threads=2)
    photo = np.zeros((timed.spec.image_px, timed.spec.image_px, 3), np.uint8)
    seconds = statistics.median(timeit.repeat(lambda: timed.predict(photo), number=1, repeat=100))
    outcomes = examine_all(Examiner(model, threads=1), examples)
    scores = naming(outcomes) | masks(outcomes)
    costs = {"size_mb": model.stat().st_size / 1e6, "time_ms": 1000 * seconds}
    return costs | {name: scores[name] for name in SHOWN if name in scores}


def _fusion(model: Path) -> Fusion:
    network = load_network(model)
    if not isinstance(network, Fusion):
        raise UsageError(f"Only fusion models are pruned or distilled. For {model}: --method int8.")
    network.memory = {}  # Its features will change.
    return network
