"""From labelled photos and weather records to a trained model file. It needs torch."""

import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from msgspec.structs import replace

from orchard_core.errors import UsageError
from orchard_fusion.datasets.decoding import decode_photos, drawn_examples
from orchard_fusion.pairing import recorded_quantities, weather_pool
from orchard_models.examples import Example, spec_for
from orchard_models.networks.fusion import Fusion
from orchard_models.runtime import DEFAULT_MODEL
from orchard_models.spec import WINDOW_QUANTITIES, ModelSpec
from orchard_models.training.batches import TrainingSet
from orchard_models.training.checkpoint import load_network, save_network, weights_path
from orchard_models.training.export import export_network
from orchard_models.training.loop import OnProgress, Plan, Trainer, best_device
from orchard_models.training.rehearsal import Rehearser, remember
from orchard_models.training.starting import from_earlier, from_pretrained

LEAST_PHOTOS_TO_RETAIN = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesson:
    """What a run starts from, and what it learns from besides the photos."""

    arch: str | None = None  # By default the earlier model's, or "fusion".
    settings: dict[str, Any] = field(default_factory=dict)
    weights: Path | None = None
    earlier: Path | None = None
    teacher: Path | None = None
    weather: Sequence[pd.DataFrame] = ()
    drawn_count: int = 0
    whole: bool = False  # Retrain all of the earlier model, even if it will forget diseases.
    all_masks: bool = False  # Believe even the masks that look unfinished.


def train_model(
    examples: Sequence[Example],
    lesson: Lesson,
    plan: Plan,
    out: Path,
    on_progress: OnProgress | None = None,
    export: bool = True,
) -> Path:
    """Train, write the weights and the model file, and return the last file written."""
    prepare_output(out)
    earlier = load_network(lesson.earlier) if lesson.earlier else None
    teacher = load_network(lesson.teacher) if lesson.teacher else None
    spec = _spec(examples, lesson, *(known.spec if known else None for known in (earlier, teacher)))
    if teacher and teacher.spec.diseases != spec.diseases:
        raise UsageError(f"{lesson.teacher} knows other diseases than this model must learn.")

    pool = weather_pool(lesson.weather, spec.diseases) if lesson.weather else None
    windows = [
        *(pool.windows if pool else ()),
        *(e.window for e in examples if e.window is not None),
    ]
    trained = {*spec.trained_quantities, *recorded_quantities(windows)}
    spec = replace(spec, trained_quantities=tuple(q for q in WINDOW_QUANTITIES if q in trained))
    if earlier:
        network = from_earlier(spec, earlier, plan.seed)
    else:
        network = from_pretrained(spec, lesson.weights, plan.seed)

    drawn = drawn_examples(lesson.drawn_count, spec.image_px)
    photos = decode_photos([*examples, *drawn], spec.image_px)
    data = TrainingSet(photos, spec, pool, best_device(), all_masks=lesson.all_masks)
    trainer = Trainer
    if earlier and earlier.memory and not lesson.whole and (rare := _rare(examples, earlier.spec)):
        log.warning(
            "There are few or no photos of %s, so only the last layers learn, and the model "
            "rehearses what it knew (--whole retrains it all).",
            ", ".join(rare),
        )
        network.memory, trainer = earlier.memory, Rehearser
    return finish_model(trainer(network, data, plan, teacher), out, on_progress, export)


def prepare_output(out: Path) -> None:
    """Call first, so that a wrong name costs no time."""
    if out.suffix != ".onnx" or out.resolve() == DEFAULT_MODEL.resolve():
        raise UsageError(f"{out} can't be written. Name an .onnx file of your own.")
    out.parent.mkdir(parents=True, exist_ok=True)


def finish_model(
    trainer: Trainer, out: Path, on_progress: OnProgress | None, export: bool = True
) -> Path:
    """Run the trainer to its end, or on from where it was interrupted, and write the files."""
    network, state_file = trainer.network, out.with_suffix(".unfinished")
    trainer.run(on_progress, state_file)
    if isinstance(network, Fusion):
        network.memory = remember(network, trainer.data)
    _keep_previous(out)
    save_network(network, out)
    if export:
        export_network(network, out)
    state_file.unlink(missing_ok=True)
    return out if export else weights_path(out)


def _keep_previous(out: Path) -> None:
    """The model that a run replaces may have taken hours, or be its own teacher."""
    for path in filter(Path.exists, (out, weights_path(out))):
        shutil.copy(path, path.with_stem(f"{path.stem}-previous"))


def _rare(examples: Sequence[Example], spec: ModelSpec) -> list[str]:
    """What the model knows, and the photos show too seldom to keep it known."""
    counts = Counter(name for e in examples for name in e.diseases or ())
    counts["healthy"] = sum(e.diseases == () and e.organ in ("leaf", "fruit") for e in examples)
    counts["scenes without a plant"] = sum(e.organ == "none" for e in examples)
    names = "healthy", *spec.diseases, "scenes without a plant"
    return [name for name in names if counts[name] < LEAST_PHOTOS_TO_RETAIN]


def _spec(
    examples: Sequence[Example],
    lesson: Lesson,
    earlier: ModelSpec | None,
    teacher: ModelSpec | None,
) -> ModelSpec:
    if earlier and lesson.arch not in (None, earlier.arch):
        raise UsageError(f"{lesson.earlier} is a {earlier.arch} model. Leave out --arch.")
    spec = spec_for(lesson.arch or "fusion", examples, earlier or teacher)
    if not spec.diseases:
        raise UsageError("None of the training photos is labelled with a disease.")
    if earlier:
        spec = replace(earlier, diseases=spec.diseases, disease_organs=spec.disease_organs)
    return replace(spec, options=spec.options | lesson.settings)
