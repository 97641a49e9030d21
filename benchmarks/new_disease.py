"""Takes a disease out of the bundled model, and teaches it again from 50 photos.

Usage: python -m benchmarks.new_disease PHOTOS [DISEASE]
"""

import random
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from orchard_app.commands.model.tables import print_tables
from orchard_fusion.datasets.sources import read_examples
from orchard_fusion.evaluation.metrics import mean, single_truths
from orchard_fusion.evaluation.outcomes import examine_all
from orchard_fusion.examiner import Examiner
from orchard_fusion.lessons import Lesson, train_model
from orchard_models.networks.base import Network
from orchard_models.networks.registry import build_network
from orchard_models.runtime import DEFAULT_MODEL
from orchard_models.training.checkpoint import load_network, save_network
from orchard_models.training.loop import Plan

PHOTO_COUNT = 50


def without(network: Network, disease: str) -> Network:
    """The network less that disease's query, weights and remembered photos."""
    column = 1 + network.spec.diseases.index(disease)
    kept = [row for row in range(1 + len(network.spec.diseases)) if row != column]
    organs = {name: on for name, on in network.spec.disease_organs.items() if name != disease}
    spec = structs.replace(network.spec, diseases=tuple(organs), disease_organs=organs)
    smaller = build_network(spec)
    state = network.state_dict()
    smaller.load_state_dict(state | {n: state[n][kept] for n in state if n.startswith("findings.")})
    others = network.memory["findings"][:, column] < 0.5
    smaller.memory = {name: values[others] for name, values in network.memory.items()}
    for name in "findings", "from_queries":
        smaller.memory[name] = smaller.memory[name][:, kept]
    return smaller


def main(photos: str, disease: str = "powdery_mildew") -> None:
    examples = read_examples(Path(photos))
    own = [e for e in examples if e.split == "train" and e.diseases == (disease,)]
    lesson = [replace(e, mask=None) for e in random.Random(0).sample(own, PHOTO_COUNT)]
    val = [e for e in examples if e.split == "val" and len(e.diseases or ()) < 2]
    with TemporaryDirectory() as folder:
        start, taught = Path(folder, "start.onnx"), Path(folder, "taught.onnx")
        save_network(without(load_network(DEFAULT_MODEL), disease), start)
        started = time.perf_counter()
        train_model(lesson, Lesson(earlier=start), Plan(), taught)
        print(f"Training and export took {time.perf_counter() - started:.0f} s.")
        rows = {}
        for name, model in ("bundled", DEFAULT_MODEL), ("taught again", taught):
            answers = single_truths(examine_all(Examiner(model, threads=1), val))
            rows[name] = {
                disease: mean(o.answer == truth for truth, o in answers if truth == disease),
                "the others": mean(o.answer == truth for truth, o in answers if truth != disease),
            }
    print_tables({"right": rows}, as_json=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
