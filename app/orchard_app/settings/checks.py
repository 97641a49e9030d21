"""Finds settings that have the right type and still can't be meant."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from orchard_agronomy.stages import STAGES
from orchard_app.settings.schema import Block, Schedule, Servers, Settings

_ADDRESS_FORMS = {
    "mqtt": (r"mqtts?://[^\s@]+", "mqtt://HOST:PORT"),
    "mqtt_listen": (r"[^\s@/]+:\d+", "0.0.0.0:1883"),
    "kafka": (r"[^\s@/,]+:\d+(, ?[^\s@/,]+:\d+)*", "HOST:PORT"),
    "influx": (r"https?://[^\s@]+", "http://HOST:PORT"),
}


def label(section: str, name: object) -> str:
    return f"[[{section}]] {name!r}: "


def suggestion(word: str, choices: Collection[str]) -> str:
    if close := difflib.get_close_matches(word.lower(), choices, 1):
        return f"Did you mean {close[0]}?"
    return f"Use one of: {', '.join(choices)}." if choices else "Add it, or remove the name."


def mistakes(settings: Settings) -> Iterator[str]:
    yield from _zone_mistakes(settings.timezone)
    yield from _server_mistakes(settings.servers)
    for section in ("blocks", "schedules", "recipients"):
        names = Counter(entry.name for entry in getattr(settings, section))
        for name in (name for name, count in names.items() if count > 1):
            yield f"{label(section, name)}name is used twice. Give each its own."
    for block in settings.blocks:
        yield from (label("blocks", block.name) + found for found in _block_mistakes(block))
    recipients = [recipient.name for recipient in settings.recipients]
    for schedule in settings.schedules:
        for found in _schedule_mistakes(schedule, recipients):
            yield label("schedules", schedule.name) + found
    if settings.schedules and not settings.timezone:
        yield 'timezone is missing, and schedules need it. Add timezone = "Europe/Zurich" or yours.'


def _zone_mistakes(name: str) -> Iterator[str]:
    try:
        ZoneInfo(name or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        close = difflib.get_close_matches(name.title(), available_timezones(), 1, cutoff=0.5)
        example = close[0] if close else "Europe/Zurich"
        yield f'timezone = {name!r} is no time zone. Use a name such as "{example}".'


def _server_mistakes(servers: Servers) -> Iterator[str]:
    for key, (pattern, form) in _ADDRESS_FORMS.items():
        if (address := getattr(servers, key)) and not re.fullmatch(pattern, address):
            yield (
                f'[servers] {key} is no address. Write it as "{form}"; '
                "user names and passwords come from the environment."
            )


def _block_mistakes(block: Block) -> Iterator[str]:
    if block.outline and block.centre:
        yield "centre and outline are both given. Keep one."
    if 0 < len(set(block.outline)) < 3:
        yield "outline needs three corners or more. For one point, use centre."
    dated = [stage for stage in STAGES if stage in block.stages]
    for earlier, later in pairwise(dated):
        if block.stages[earlier] > block.stages[later]:
            yield (
                f"stages: {later} is dated before {earlier}. "
                "Correct the dates, and remove last season's."
            )


def _schedule_mistakes(schedule: Schedule, recipients: Collection[str]) -> Iterator[str]:
    if bool(schedule.every) == bool(schedule.cron):
        yield 'give either every = "day" or "week", or cron = "0 6 * * mon".'
    if schedule.cron and schedule.at:
        yield "at has no effect beside cron. Put the time in the cron expression."
    if schedule.on and schedule.every != "week":
        yield 'on has no effect here. Remove it, or write every = "week".'
    if not _fires(schedule.cron_expression):
        yield (
            f"cron = {schedule.cron!r} names no time. "
            'Write minute, hour, day, month and weekday, such as "0 6 * * mon,thu".'
        )
    for name in schedule.to or ():
        if name not in recipients:
            yield f"to: {name!r} is not among the [[recipients]]. {suggestion(name, recipients)}"


def _fires(cron: str) -> bool:
    try:
        return len(cron.split()) == 5 and any(CronSim(cron, datetime.now(UTC)))
    except CronSimError:
        return False
