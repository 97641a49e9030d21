"""`orchard demo`: a simulated orchard, through the whole path."""

import dataclasses
import sys
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click
import pandas as pd
from msgspec.structs import replace

from orchard_app.commands.options import zone_option
from orchard_app.commands.weather_file import read_and_explain, weather_options
from orchard_app.demo import orchard, weather
from orchard_app.demo.run import Demo, print_summary
from orchard_app.settings import load_settings
from orchard_core.errors import UsageError
from orchard_fusion.media import find_media
from orchard_ingest.files.hints import Hints
from orchard_ingest.pipeline import Pipeline

# Not the usual port, or a real node on this computer would hand its readings to the demo.
_BROKER = "127.0.0.1:0"


@click.command()
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="orchard-demo",
    show_default=True,
    help="Where the orchard and its report go.",
)
@click.option("--exit", "exit_when_done", is_flag=True, help="Stop without serving the page.")
@click.option("--port", type=click.IntRange(0, 65535), help="The page's; else 8000 or a free one.")
@click.option(
    "--photos",
    "photo_folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Judge these photos instead of drawn leaves.",
)
@click.option(
    "--weather",
    "weather_file",
    type=click.Path(path_type=Path),
    help="Replay five weeks of this logger file instead of made-up weather.",
)
@zone_option
@weather_options
def command(
    directory: Path,
    exit_when_done: bool,
    port: int | None,
    photo_folder: Path | None,
    weather_file: Path | None,
    zone: ZoneInfo | None,
    hints: Hints,
) -> None:
    """Run a simulated orchard from sensors to report, then serve its page."""
    now = datetime.now(UTC).replace(microsecond=0)
    photos, about_photos = _photos(photo_folder, directory)
    recorded, about_weather = _weather(weather_file, zone, hints, now)
    notice = (
        f"This is a demo, with simulated nodes, faults and scouting. {about_weather} {about_photos}"
    )
    if earlier := orchard.make_room(directory):
        click.echo(f"The last demo was moved to {earlier}.", err=True)
    zone = zone or ZoneInfo("UTC")
    orchard.write_settings(directory, zone.key, notice, None if weather_file else now.date())
    settings = load_settings(directory)
    click.echo(f"{click.wrap_text(notice)}\n", err=True)
    with Pipeline(directory, listen=_BROKER) as pipeline:
        demo = Demo(directory, settings, pipeline, now)
        demo.send_readings(recorded)
        unread = demo.diagnose(photos)
        print_summary(*demo.report())
        if not exit_when_done:
            from orchard_app.web.server import serve

            click.echo(err=True)
            web = settings.web if port is None else replace(settings.web, port=port)
            serve(directory, replace(settings, web=web), pipeline, any_port=port is None)
    sys.exit(1 if unread else 0)


def _photos(folder: Path | None, directory: Path) -> tuple[list[Path] | None, str]:
    if folder is None:
        return None, "The leaves are drawn, and judged by the model like any photo."
    photos = [path for path in find_media(folder) if not orchard.made_by_demo(path, directory)]
    if not photos:
        raise UsageError(f"{folder} holds no photo or video. Give --photos a folder that does.")
    return photos, f"The photos are those in {folder.resolve().name}, dealt out to made-up visits."


def _weather(
    path: Path | None, zone: ZoneInfo | None, hints: Hints, now: datetime
) -> tuple[pd.DataFrame | None, str]:
    if path is None:
        return None, "The weather is a made-up spring."
    # The demo moves the dates anyway, so a file's own clock serves where no zone is known.
    hints = dataclasses.replace(hints, usual_zone=UTC)
    stretch = weather.stretch_of(read_and_explain(path, zone, hints).only_node())
    first, last = (f"{stretch.index[at]:%Y-%m-%d}" for at in (0, -1))
    about = f"The weather is that of {path.name} from {first} to {last}, moved to end today."
    return weather.ending_now(stretch, now), about
