"""What a report says, written once for HTML and PDF."""

from collections.abc import Iterator, Sequence

from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_agronomy.stages import last_dated_stage
from orchard_app.records import Record
from orchard_app.records.files import PhotoFiles
from orchard_app.reports import charts, phrases
from orchard_app.reports.actions import actions
from orchard_app.reports.document import (
    Badge,
    Caption,
    Document,
    Figure,
    Figures,
    Gallery,
    Part,
    Photo,
    Section,
    Table,
    Text,
)
from orchard_app.reports.facts import BlockFacts, Facts, Weather, chart_start
from orchard_app.reports.phrases import NOTHING, counted, percent
from orchard_app.scouting import Tally
from orchard_core import __version__
from orchard_core.quantities import QUANTITIES

LEVEL_BADGES = {
    "infection": Badge("Infection", "alert"),
    "watch": Badge("Watch", "watch"),
    "unknown": Badge("Unknown", "unknown"),
    "low": Badge("Low", "fine"),
}


def compose(facts: Facts, files: PhotoFiles, notices: Sequence[str] = ()) -> Document:
    settings = facts.settings
    outage = facts.outage and f"This report has no weather. {facts.outage}"
    left_out = facts.unjudged_nodes and (
        f"This report leaves out {counted(facts.unjudged_nodes, 'node')} in no block. "
        "Put them into blocks in orchard.toml."
    )
    sections = [_actions(facts)]
    if facts.blocks:
        sections += (_overview(facts), *(_block(block, facts, files) for block in facts.blocks))
    return Document(
        title=f"{settings.name}: disease report",
        subtitle=period(facts),
        notices=[notice for notice in (settings.notice, outage, left_out, *notices) if notice],
        sections=[*sections, _methods(facts)],
    )


def period(facts: Facts) -> str:
    zone = facts.settings.zone
    start, end = (phrases.moment(time, zone) for time in (facts.start, facts.end))
    return f"{start} to {end}, {facts.end.astimezone(zone).year} ({zone})"


def _actions(facts: Facts) -> Section:
    parts: list[Part] = []
    if rows := actions(facts):
        parts.append(Table({"Why": 13, "Block": 16, "What": 71}, rows))
    elif facts.blocks:
        parts.append(Text("Nothing in the weather or the scouting calls for action."))
    else:
        parts.append(Text("There are no blocks, readings or photos yet, so nothing is known."))
    if any(block.risk.recent_infections(facts.end) for block in facts.blocks):
        parts.append(Text(phrases.REACH_BACK_ADVICE, muted=True))
    return Section("What needs action", parts)


def _overview(facts: Facts) -> Section:
    columns = {"Block": 17, "Weather risk": 14, "Infections": 12, "Diseases seen": 23}
    columns |= {"Incidence": 15, "Severity": 10, "Data": 9}
    return Section("All blocks", [Table(columns, list(map(overview_row, facts.blocks)))])


def overview_row(block: BlockFacts) -> list[str | Badge]:
    """Name, weather risk, infections, diseases seen, incidence, severity and completeness."""
    found = ["not scouted", NOTHING, NOTHING]
    if tally := block.tally:
        seen = phrases.commonest(tally.diseases) or ("not named" if tally.affected else "none")
        seen = "unsure" if seen == "none" and tally.unsure_photos else seen
        found = [seen, phrases.incidence(tally), percent(tally.mean_severity_pct)]
    return [
        block.name,
        LEVEL_BADGES[block.risk.level],
        NOTHING if block.infection_count is None else str(block.infection_count),
        *found,
        percent(block.completeness_pct),
    ]


def _block(block: BlockFacts, facts: Facts, files: PhotoFiles) -> Section:
    risk = block.risk
    stage = last_dated_stage(risk.block.stages, facts.end.astimezone(facts.settings.zone).date())
    about = (
        risk.block.cultivar,
        stage and f"{phrases.words(stage)} on {phrases.day(risk.block.stages[stage])}",
        risk.node and f"node {risk.node}",
    )
    parts = [Text(risk.reason), *_infections(block, facts), *_scouting(block, facts)]
    if photos := [photo for record in block.worst if (photo := _photo(record, facts, files))]:
        parts += (Caption("Worst photos, with lesions outlined"), Gallery(photos))
    if block.weather:
        parts += _weather(block, block.weather, facts)
    return Section(block.name, parts, " · ".join(filter(None, about)), LEVEL_BADGES[risk.level])


def _infections(block: BlockFacts, facts: Facts) -> Iterator[Part]:
    zone = facts.settings.zone
    rows = [
        [
            phrases.words(event.disease).capitalize(),
            phrases.moment(event.start, zone),
            f"{event.wet_hours}, {event.wetness}",
            phrases.celsius(event.mean_temp_c),
            phrases.day(event.lesions_due) if event.lesions_due else NOTHING,
            event.detail,
        ]
        for event in block.infections
    ]
    if rows:
        columns = {"Disease": 13, "Wet from": 20, "Wet hours": 15, "Mean": 10}
        yield Caption("Infection periods")
        yield Table(columns | {"Lesions due": 13, "Note": 29}, rows)
    yield from (Text(phrases.frost(frost, zone)) for frost in block.frosts)


def _scouting(block: BlockFacts, facts: Facts) -> Iterator[Part]:
    yield Caption("Scouting")
    if not (block.tally or block.visits):
        yield Text("Nobody has scouted this block, so its disease level is unknown.")
        return
    tally = block.tally or block.visits[-1].tally
    if not block.tally:
        last = phrases.day(block.visits[-1].day)
        yield Text(f"Nobody scouted this block in this period. The last visit, on {last}, found:")
    yield Figures([*_levels(tally), *_progress(block)])
    if tally.photos:
        seen = [f"{phrases.words(name)} in {count}" for name, count in tally.diseases.items()]
        healthy = tally.photos - tally.diseased_photos - tally.unsure_photos
        others = {"healthy": healthy, "unsure": tally.unsure_photos}
        seen += (f"{count} {status}" for status, count in others.items() if count)
        yield Text(f"{counted(tally.photos, 'photo')}: {', '.join(seen)}.")
    if len(block.progress) > 1:
        yield charts.incidence_chart(block.visits, facts.settings.zone)


def _levels(tally: Tally) -> Iterator[Figure]:
    if share := tally.incidence:
        interval = f"95 % interval {share.low_pct:.2g}–{share.high_pct:.0f}"
        note = f"{tally.affected:,} of {tally.examined:,} examined; {interval}"
        yield Figure("Incidence", percent(share.pct), note)
    else:
        yield Figure("Incidence", NOTHING, "needs a random sample")
    note = "no lesion measured"
    if tally.mean_severity_pct is not None:
        grade = horsfall_barratt_grade(tally.mean_severity_pct)
        note = f"of diseased ones, grade {grade}; worst {percent(tally.worst_severity_pct)}"
    yield Figure("Mean severity", percent(tally.mean_severity_pct), note)
    if tally.disease_index is None:
        yield Figure("Disease index", NOTHING, "needs a random sample with photos")
    else:
        yield Figure("Disease index", f"{tally.disease_index:.1f}", "of 100")


def _progress(block: BlockFacts) -> Iterator[Figure]:
    if block.trend is None:
        yield from (Figure(label, NOTHING, "needs two visits") for label in ("Trend", "AUDPC"))
        return
    (first_day, _), (last_day, last) = block.progress[0], block.progress[-1]
    day_before, before = block.progress[-2]
    change = f"{last.pct - before.pct:+.0f} points in {counted(last_day - day_before, 'day')}"
    yield Figure("Trend", block.trend.capitalize(), change)
    yield Figure("AUDPC", f"{block.audpc:,.0f}", f"%-days, over {last_day - first_day} days")


def _photo(record: Record, facts: Facts, files: PhotoFiles) -> Photo | None:
    if not (jpeg := files.picture(record, "thumbnail")):
        return None
    found = record.current
    notes = (
        phrases.day(record.time.astimezone(facts.settings.zone)),
        found.severity_pct is not None and f"grade {horsfall_barratt_grade(found.severity_pct)}",
        "drawn leaf" if record.source.drawn else found.organ,
        record.review,
    )
    names = phrases.listed(disease.name for disease in found.diseases).capitalize()
    title = names if found.severity_pct is None else f"{names} {percent(found.severity_pct)}"
    return Photo(jpeg, title, " · ".join(note for note in notes if note))


def _weather(block: BlockFacts, weather: Weather, facts: Facts) -> Iterator[Part]:
    season, start = block.risk.season, chart_start(facts.start, facts.end)
    assert season
    shown = [event for event in season.infections if event.end > start]
    yield Caption("Weather")
    yield charts.weather_chart(weather.hourly, shown, start, facts.end, facts.settings.zone)
    measured, rejected = weather.completeness.measured_pct, weather.completeness.rejected
    shares = [
        f"{quantity.label.lower()} {percent(measured[name])}"
        for name, quantity in QUANTITIES.items()
        if name in measured
    ]
    faults = ", ".join(f"{count} ({phrases.words(fault)})" for fault, count in rejected.items())
    yield Text(
        f"Data completeness in this period: {', '.join(shares) or 'no readings'}. "
        f"Readings rejected: {faults or 'none'}.",
        muted=True,
    )
    totals = {
        "Ascospores mature: {:.0f} %.": season.spores_mature_pct,
        "Fire blight heat: {:.0f}.": season.fire_blight_heat,
        "Sooty blotch wet hours: {}.": season.sooty_blotch_wet_hours,
    }
    known = [text.format(total) for text, total in totals.items() if total is not None]
    yield Text(" ".join([f"Leaf wetness is {season.wetness}.", *known, *season.notes]), muted=True)


def _methods(facts: Facts) -> Section:
    paragraphs = (
        "Weather risk comes from the sensors alone: scab by the revised Mills table, black rot "
        "after Arauz and Sutton, fire blight by Cougarblight, sooty blotch by wet hours, frost by "
        f"bud stage. A wet period ends after {facts.settings.dry_hours} dry hours. Unknown means "
        "that the readings can't tell; it does not mean low.",
        "Incidence counts random samples only, with Wilson's interval. Severity is lesion area "
        "over leaf or fruit area, measured by a model unless a person corrected it, and graded 0 "
        "to 11 after Horsfall and Barratt. The disease index is McKinney's, on those grades. The "
        "trend is unclear while the last two visits' intervals overlap. AUDPC is the area under "
        "this season's incidence curve. Data completeness is the share of hours with a good "
        "reading, and Data the lower of those for air temperature and humidity.",
        f"Written by Orchardwatch {__version__}.",
    )
    return Section("Methods", [Text(paragraph, muted=True) for paragraph in paragraphs])
