"""`orchard diagnose`: photos, videos or folders of them, with no server."""

import json
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path

import click

from orchard_app.commands.options import zone_option
from orchard_app.commands.weather_file import load_weather, weather_options
from orchard_core.errors import InputError
from orchard_fusion.alignment import hourly_table
from orchard_fusion.diagnosis import Diagnoser, WeatherSource
from orchard_fusion.media import find_media
from orchard_fusion.output import PictureFolder, describe
from orchard_fusion.results import Diagnosis, sentences
from orchard_ingest.files.hints import Hints

MAX_WORKERS = 8
NO_BLOCK_FOUND = "Recorded in no block, as it has no GPS place in one; --block names it."
FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)

Judge = Callable[[str], Diagnosis]


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file.")
@click.option("--masks", type=FOLDER, help="Write STEM.png: 0 background, 1 sound, 2+ lesion.")
@click.option("--overlays", type=FOLDER, help="Write STEM.jpg with the lesions outlined.")
@click.option(
    "--fill",
    type=click.Choice(["opencv", "diffusion"]),
    default="opencv",
    help="What completes a turned fruit's map in --overlays.",
)
@click.option("--weather", type=FILE, help="A weather file that covers the 21 days before.")
@click.option("--at", "at_text", metavar="TIME", help="When taken, as in 2025-06-14T09:30.")
@click.option("--model", type=FILE, help="A model file from `orchard model`.")
@click.option("--dir", "directory", type=FOLDER, help="Record in this orchard, with its weather.")
@click.option("--block", metavar="NAME", help="The block, with --dir. By default, found by GPS.")
@click.option("--camera", type=click.IntRange(0), metavar="N", help="Run live from camera N.")
@zone_option
@weather_options
def command(
    paths: tuple[str, ...],
    as_json: bool,
    masks: Path | None,
    overlays: Path | None,
    fill: str,
    weather: Path | None,
    at_text: str | None,
    model: Path | None,
    directory: Path | None,
    block: str | None,
    camera: int | None,
    zone: tzinfo | None,
    hints: Hints,
) -> None:
    """Name the disease and measure its severity in photos, videos or folders of them."""
    if bool(paths) == (camera is not None):
        raise click.UsageError("Give photos, videos or folders, or else --camera N.")
    if block and not directory:
        raise click.UsageError("--block needs --dir, the orchard that the block is in.")
    if directory and (weather or camera is not None):
        raise click.UsageError(
            "--dir records files with its own weather: drop --weather, --camera."
        )
    source = _read_weather(weather, zone, hints) if weather else None
    files = _expand(paths, skipped=[folder for folder in (masks, overlays) if folder])
    workers = min(len(files), os.cpu_count() or 1, MAX_WORKERS)
    threads = 0 if model and workers == 1 else 1  # Else the cores are better spent on decoding.
    is_list = len(files) > 1 and not as_json
    without_weather = is_list and not (source or directory)  # That is said once, at the end.

    with ExitStack() as stack:
        if camera is not None:
            answers = _watch(
                camera, Diagnoser(model, threads=threads), source, _parse_time(at_text, zone)
            )
        elif directory:
            judge = stack.enter_context(_recording(directory, model, threads, block, at_text, zone))
            answers = _in_order(judge, files, workers)
        else:
            diagnoser = Diagnoser(model, threads=threads, says_no_weather=not without_weather)
            at = _parse_time(at_text, zone)
            judge = partial(diagnoser.diagnose, weather=source, zone=zone, at=at)
            answers = _in_order(judge, files, workers)
        statuses = _print_and_save(answers, files, as_json, masks, overlays, fill)
    if is_list:
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        remark = " Judged from the pictures alone, without weather." if without_weather else ""
        click.echo(f"{len(files):,} files: {counts}.{remark}", err=True)
    if statuses["error"] or (weather and not source):
        sys.exit(1)


def _parse_time(text: str | None, zone: tzinfo | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
        if not (time.tzinfo or zone):
            click.echo("--at has no zone and is read as UTC; --tz sets one.", err=True)
        return time.replace(tzinfo=time.tzinfo or zone or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r} is no ISO 8601 time, such as 2025-06-14T09:30+02:00.", param_hint="--at"
        ) from None


def _read_weather(path: Path, zone: tzinfo | None, hints: Hints) -> WeatherSource | None:
    """None if the file can't be read: the photos are still judged."""
    try:
        table = hourly_table(load_weather(path, zone, replace(hints, usual_zone=UTC)))
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        return None
    return lambda _capture: table


def _expand(paths: Iterable[str], skipped: Sequence[Path]) -> list[str]:
    """Put its files in a folder's place, less our own pictures. An empty one stays, as an error."""
    files = []
    for given in paths:
        folder = Path(given)
        found = find_media(folder) if given and folder.is_dir() else []
        if found and skipped:
            ours = {path.resolve() for path in skipped} - {folder.resolve()}
            found = [path for path in found if path.parent.resolve() not in ours]
        files += [str(path) for path in found] or [given]
    return files


@contextmanager
def _recording(
    directory: Path,
    model: Path | None,
    threads: int,
    block: str | None,
    at_text: str | None,
    zone: tzinfo | None,
) -> Iterator[Judge]:
    from orchard_app.recording import Recorder
    from orchard_app.settings import load_settings
    from orchard_ingest.stores import open_store

    settings = load_settings(directory)
    at = _parse_time(at_text, zone or settings.stated_zone)
    store = open_store(directory, settings.servers.influx, settings.cleaning.rule)
    if block and settings.blocks and block not in [each.name for each in settings.blocks]:
        names = [each.name for each in settings.all_blocks(node.name for node in store.nodes())]
        if block not in names:
            raise click.BadParameter(f"choose from {', '.join(names)}.", param_hint="--block")
    recorder = Recorder(directory, settings, store, model, threads=threads)

    def judge(file: str) -> Diagnosis:
        found, records = recorder.diagnose_and_record(file, block=block, at=at, zone=zone)
        if records and not records[0].block:
            return replace(found, message=sentences(found.message, NO_BLOCK_FOUND))
        return found

    with store:
        yield judge
    recorder.export()


def _watch(
    number: int, diagnoser: Diagnoser, weather: WeatherSource | None, at: datetime | None
) -> Iterator[Diagnosis]:
    from orchard_fusion.video.camera import Camera, watch
    from orchard_fusion.video.live_page import LivePage

    with Camera(number) as camera, LivePage() as page:
        click.echo(f"Open {page.url} to see the overlay. Ctrl-C stops.", err=True)
        yield from watch(camera, diagnoser, page.show, weather, at)


def _in_order(judge: Judge, files: Iterable[str], workers: int) -> Iterator[Diagnosis]:
    """Work on several files at once, but never far ahead, so that memory stays flat."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Diagnosis]] = deque()
    try:
        for file in files:
            pending.append(pool.submit(judge, file))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _print_and_save(
    answers: Iterable[Diagnosis],
    files: Sequence[str],
    as_json: bool,
    masks: Path | None,
    overlays: Path | None,
    fill: str,
) -> Counter[str]:
    """How many answers had each status."""
    mask_folder = PictureFolder(masks, files) if masks else None
    overlay_folder = PictureFolder(overlays, files) if overlays else None
    statuses: Counter[str] = Counter()
    for found in answers:
        statuses[found.status] += 1
        line = found.to_json()
        if mask_folder:
            mask_path = mask_folder.save_mask(found)
            line["mask"] = mask_path and str(mask_path)
        if overlay_folder:
            overlay_folder.save_overlays(found, by_diffusion=fill == "diffusion")
        if found.status == "error":
            click.echo(f"Error: {found.message}", err=True)
        if as_json:
            click.echo(json.dumps(line))
        elif found.status != "error":
            click.echo(click.format_filename(describe(found)))  # A name may not be UTF-8.
    return statuses
