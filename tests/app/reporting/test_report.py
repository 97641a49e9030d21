import csv
import html
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from pypdf import PdfReader

from orchard_app.cli import main
from orchard_app.records import Sample
from orchard_app.reports.archive import list_reports
from orchard_app.reports.phrases import percent
from tests.app.reporting.parts import DAY, HEALTHY, HOUR, NOW, add, diseased, settings_in, weather
from tests.services.process import free_port

BLOCKS = """
timezone = "Europe/Zurich"
blocks = [
    {name = "Calm", nodes = ["dry"]},
    {name = "Dark", nodes = ["dead"]},
    {name = "North", nodes = ["wet"]},
]
"""


def report(directory, *options, exit_code=0):
    """The words of the HTML, those of the PDF, and the CSV's rows by block."""
    result = CliRunner().invoke(main, ["report", "--dir", str(directory), *options])
    assert result.exit_code == exit_code, result.output
    page, pdf, table = map(Path, result.stdout.splitlines())
    assert list_reports(directory)[0][1:] == (page, pdf, table)
    body = page.read_text("utf-8").partition("<body>")[2]
    with table.open(encoding="utf-8-sig") as file:
        rows = {row["block"]: row for row in csv.DictReader(file)}
    texts = (
        html.unescape(re.sub("<[^>]+>", " ", body)),
        *(sheet.extract_text() for sheet in PdfReader(pdf).pages),
    )
    return " ".join(texts[0].split()), " ".join(" ".join(texts[1:]).split()), rows


def test_both_formats_give_actions_first_then_each_blocks_figures(tmp_path, records, store):
    settings_in(tmp_path, BLOCKS)
    store.add_frame("wet", weather(rain_from=NOW - 40 * HOUR))
    store.add_frame("dry", weather(rain_from=NOW - 40 * HOUR, rain_hours=1))
    store.add_frame("dead", weather(NOW - 3.5 * DAY))
    records.save_sample(Sample("last year", "North", NOW - 200 * DAY, 50, affected=50))
    records.save_sample(Sample("before", "North", NOW - 11 * DAY, 50, affected=1))
    sample = Sample("now", "North", NOW - DAY, 50, affected=20)
    records.save_sample(sample)
    add(records, "clip", diseased(8), diseased(20), HEALTHY, sample=sample)
    page, pdf, rows = report(tmp_path)
    for text in (page, pdf):
        assert text.index("Scab and black rot infection") < text.index("All blocks")
        for phrase in ("20 of 50 examined", "Scab 20 %", "Rising", "Nobody has scouted"):
            assert phrase in text
        assert "No reading or photo is newer than 2025-05-12" in text
    assert list(rows) == ["North", "Dark", "Calm"]
    figures = ("incidence_pct", "incidence_low_pct", "mean_severity_pct", "audpc_pct_days")
    assert [float(rows["North"][name]) for name in figures] == [40, 27.61, 14, 210]
    assert (rows["Calm"]["weather_risk"], rows["Calm"]["infections"]) == ("low", "0")
    assert (rows["Dark"]["weather_risk"], rows["Dark"]["infections"]) == ("unknown", "")
    assert (rows["Dark"]["scouted"], rows["Dark"]["incidence_pct"]) == ("no", "")
    assert float(rows["Dark"]["completeness_pct"]) == pytest.approx(50, abs=1)
    assert sum(len(sheet.images) for sheet in PdfReader(list_reports(tmp_path)[0].pdf).pages) == 2


def test_an_earlier_period_knows_nothing_of_what_came_later(tmp_path, records):
    add(records, "early", diseased(3), time=NOW - 20 * DAY)
    add(records, "late", diseased(40, "rust"))
    page, _, rows = report(tmp_path, "--until", "2025-05-05")
    assert "The last visit, on 22 Apr" in page and "rust" not in page.lower()
    assert rows["North"]["scouted"] == "no"


def test_names_in_any_script_stay_text(tmp_path, records):
    names = [
        "北区 りんご 사과",
        "Сад Ω",
        "=1+1",
        "<script>&{nb}**x**",
        "W" * 100,
    ]
    blocks = ", ".join(f'{{name = "{name}"}}' for name in names)
    settings_in(tmp_path, f'name = "果园 {"W" * 90}"\nblocks = [{blocks}]')
    page, pdf, rows = report(tmp_path)
    assert all(name in page for name in names)
    letters = re.sub("[ \0]", "", pdf)  # pypdf puts a NUL before each character of the CJK font.
    assert all(name.replace(" ", "") in letters for name in names)
    assert "'=1+1" in rows and names[0] in rows


def test_scripts_that_need_shaping_or_have_no_font_do_not_stop_the_pdf(tmp_path):
    settings_in(tmp_path, 'blocks = [{name = "بستان"}, {name = "बाग 🍎"}]')
    page, pdf, _ = report(tmp_path)
    assert "बाग 🍎" in page and "Methods" in pdf


def test_a_new_nodes_first_hour_shows_in_its_chart(tmp_path, store):
    store.add_frame("new", weather().iloc[-4:-1])
    report(tmp_path)
    assert list_reports(tmp_path)[0].html.read_text("utf-8").count('width="2" height="2"') == 2


def test_photos_in_no_block_are_reported_with_what_to_do(tmp_path, records):
    add(records, "a", diseased(3, "complex"), block="")
    page, _, rows = report(tmp_path)
    assert "Place them" in rows["No block"]["action"] and "Disease complex 3.0 %" in page


def test_an_empty_orchard_is_not_called_well(tmp_path):
    page, pdf, rows = report(tmp_path)
    assert "nothing is known" in page and "nothing is known" in pdf and not rows


def test_without_influxdb_the_scouting_is_still_reported(tmp_path, records):
    settings_in(tmp_path, BLOCKS)
    add(records, "a", diseased(8))
    url = f"http://127.0.0.1:{free_port()}"
    page, _, rows = report(tmp_path, "--influx", url, "--until", "2025-05-12", exit_code=1)
    assert f"no weather. InfluxDB at {url}" in page and "Scab 8.0 %" in page
    assert {row["weather_risk"] for row in rows.values()} == {"unknown"}


def test_a_report_says_how_many_nodes_it_leaves_out(tmp_path, store, monkeypatch):
    monkeypatch.setattr("orchard_app.risk.board.MAX_STRAY_NODES", 1)
    for node in "abc":
        store.add_frame(node, weather())
    page, pdf, rows = report(tmp_path, "--until", "2025-05-12")
    assert list(rows) == ["a"]
    assert "leaves out 2 nodes" in page and "leaves out 2 nodes" in pdf


def test_rounding_hides_no_disease_and_no_gap():
    assert [percent(pct) for pct in (0, 0.01, 0.3, 12.4, 99.99, 100)] == [
        *("0 %", "<0.1 %", "0.3 %", "12 %", "99.9 %", "100 %")
    ]
