"""The diagnoses that people confirmed or corrected, as examples with their real weather."""

from contextlib import closing
from pathlib import Path

from orchard_app.recording import block_weather
from orchard_app.records import Records
from orchard_app.records.database import DATABASE_FILE
from orchard_app.settings import load_settings
from orchard_core.errors import InputError
from orchard_fusion.alignment import window_span
from orchard_fusion.datasets.organs import with_organs
from orchard_fusion.datasets.splits import with_split
from orchard_ingest.stores import open_store
from orchard_models.examples import Example

UNNAMED_BLOCK = "no block"


def is_orchard(path: Path) -> bool:
    return (path / DATABASE_FILE).is_file()


def reviewed_examples(directory: Path) -> list[Example]:
    """Each block is a site."""
    settings = load_settings(directory)
    examples = []
    with (
        closing(Records(directory)) as records,
        open_store(directory, settings.servers.influx, settings.cleaning.rule) as store,
    ):
        for found in records.training_examples():
            window = None
            if found.taken_at:
                table = block_weather(settings, store, found.block, window_span(found.taken_at))
                window = table.window(found.taken_at) if table else None
            example = Example(
                image=found.image,
                organ=found.organ or "",
                diseases=tuple(sorted(found.diseases)),
                mask=found.mask,
                mask_by="model",
                source=found.block or UNNAMED_BLOCK,
                split="",
                window=window,
            )
            examples.append(with_split(example))
    if not examples:
        raise InputError(f"Nobody has confirmed or corrected a diagnosis in {directory} yet.")
    return with_organs(examples)
