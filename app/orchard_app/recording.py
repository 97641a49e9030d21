"""Takes a photo or video into the records: finds its block and weather, diagnoses and keeps it."""

import io
import logging
import math
import time
from datetime import datetime, tzinfo
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from orchard_app.exporting import export_records
from orchard_app.records import (
    NO_BLOCK,
    Assessment,
    Disease,
    Pictures,
    Record,
    Records,
    Sample,
    Source,
)
from orchard_app.settings import Block, Settings
from orchard_core.errors import InputError, ServerError
from orchard_fusion import overlay
from orchard_fusion.alignment import HourlyTable, Place, find_block, hourly_table, window_span
from orchard_fusion.capture import Capture
from orchard_fusion.diagnosis import Diagnoser
from orchard_fusion.results import Diagnosis
from orchard_ingest.stores import Store

THUMBNAIL_PX = 400  # At most.
_WEATHER_KEPT_S = 60  # A folder of photos shares a window; late readings still get in soon.

log = logging.getLogger(__name__)


class Recorder:
    """Safe to share among threads."""

    def __init__(
        self,
        directory: Path,
        settings: Settings,
        store: Store,
        model_path: Path | None = None,
        *,
        threads: int = 0,
    ) -> None:
        self.records = Records(directory)
        own_model = directory / settings.model if settings.model else None
        self.diagnoser = Diagnoser(model_path or own_model, threads=threads)
        self._settings = settings
        self._store = store
        self._kept_weather = lru_cache(maxsize=64)(self._read_weather)

    def record(
        self,
        path: Path,
        *,
        file_name: str | None = None,
        block: str | None = None,
        sample: Sample | None = None,
        at: datetime | None = None,
    ) -> list[Record]:
        """The file's records, one for each leaf or fruit. Raises InputError if it can't be read."""
        diagnosis, records = self.diagnose_and_record(
            path, file_name=file_name, block=block, sample=sample, at=at
        )
        if not records:
            raise InputError(str(diagnosis.message).replace(str(path), file_name or str(path)))
        return records

    def diagnose_and_record(
        self,
        path: Path | str,
        *,
        file_name: str | None = None,
        block: str | None = None,
        sample: Sample | None = None,
        at: datetime | None = None,
        zone: tzinfo | None = None,
    ) -> tuple[Diagnosis, list[Record]]:
        """A file that was recorded before keeps its records, and stays in its first sample."""
        chosen = sample.block if sample else block

        def weather(capture: Capture) -> HourlyTable | None:
            assert capture.time
            name = chosen or self._block_at(capture.place)
            return self._kept_weather(name, window_span(capture.time), _weather_epoch())

        zone = zone or self._settings.stated_zone
        diagnosis = self.diagnoser.diagnose(path, weather, zone=zone, at=at)
        if diagnosis.status == "error":
            return diagnosis, []
        records = self.records.add(
            Path(path),
            self._source(diagnosis, file_name or Path(path).name),
            [_finding(found, diagnosis) for found in diagnosis.findings or [diagnosis]],
            chosen or self._block_at(diagnosis.capture.place),
            sample,
        )
        if chosen and records[0].sample_id is None and (sample or records[0].block != chosen):
            records = self.records.move(diagnosis.content_hash, chosen, sample)
        return diagnosis, records

    def export(self) -> None:
        """Send InfluxDB, if there is one, what it lacks. After a ServerError it all still waits."""
        export_records(self.records, self._settings.servers.influx)

    def _block_at(self, place: Place | None) -> str:
        blocks = self._settings.blocks or self._blocks()
        shapes = {
            block.name: (block.centre,) if block.centre else block.outline for block in blocks
        }
        if place and any(shapes.values()):
            return find_block(place, shapes) or NO_BLOCK
        return blocks[0].name if len(blocks) == 1 else NO_BLOCK

    def _blocks(self) -> list[Block]:
        try:
            return self._settings.all_blocks(node.name for node in self._store.nodes())
        except ServerError:
            return list(self._settings.blocks)

    def _read_weather(
        self, block: str, span: tuple[datetime, datetime], _epoch: int
    ) -> HourlyTable | None:
        try:
            return block_weather(self._settings, self._store, block, span)
        except ServerError as error:
            log.warning("%s Photos are judged without weather meanwhile.", error)
            return None

    def _source(self, diagnosis: Diagnosis, file_name: str) -> Source:
        capture, model = diagnosis.capture, self.diagnoser.examiner.model
        return Source(
            content_hash=diagnosis.content_hash,
            file_name=file_name.encode(errors="replace").decode(),
            taken_at=capture.time,
            time_source=capture.time_source,
            latitude=capture.place.latitude_deg if capture.place else None,
            longitude=capture.place.longitude_deg if capture.place else None,
            is_video=diagnosis.findings is not None,
            drawn=diagnosis.drawn,
            used_weather=diagnosis.used_weather,
            model=model.spec.arch,
            attention=diagnosis.attention and diagnosis.attention.to_json(),
        )


def block_weather(
    settings: Settings, store: Store, block: str, span: tuple[datetime, datetime]
) -> HourlyTable | None:
    """The weather of whichever of the block's nodes covers the span best."""
    named = (each.nodes for each in settings.blocks if each.name == block)
    nodes = next(named, (block,) if block else ())
    tables = [hourly_table(store.read_cleaned(node, *span)) for node in nodes]
    return max(tables, key=lambda table: np.isfinite(table.values).sum(), default=None)


def _weather_epoch() -> int:
    return int(time.monotonic() // _WEATHER_KEPT_S)


def _finding(found: Diagnosis, whole: Diagnosis) -> tuple[Assessment, Pictures]:
    assert found.picture is not None
    diseases = tuple(Disease(each.name, each.probability, each.area_pct) for each in found.diseases)
    shown = overlay.overlay(found.picture, found.mask)
    thumbnail = Image.fromarray(shown).reduce(math.ceil(max(shown.shape) / THUMBNAIL_PX))
    pictures = Pictures(
        overlay_jpeg=overlay.encode_jpeg(shown),
        thumbnail_jpeg=_encoded(thumbnail, "JPEG"),
        mask_png=None if found.mask is None else _encoded(Image.fromarray(found.mask), "PNG"),
        frame_jpeg=None if whole.findings is None else overlay.encode_jpeg(found.picture),
        surface_jpeg=overlay.surface_jpeg(found.surface) if found.surface else None,
    )
    assessment = Assessment(found.status, found.organ, diseases, found.severity_pct, found.message)
    return assessment, pictures


def _encoded(image: Image.Image, image_format: str) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, image_format)
    return encoded.getvalue()
