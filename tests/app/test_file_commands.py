"""`orchard clean`, `import` and `export`."""

import io
from contextlib import closing

import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from orchard_app.cli import main
from orchard_app.commands import progress
from orchard_ingest.influx import Influx
from tests.stream_data import weather


def orchard(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.stderr
    return result


@pytest.fixture
def station(tmp_path):
    weather(600).to_csv(tmp_path / "north.csv")
    return tmp_path / "north.csv"


@pytest.fixture(params=["sqlite", "influx"])
def store(request, tmp_path):
    influx = (
        ["--influx", request.getfixturevalue("own_influx")] if request.param == "influx" else []
    )
    return ["--dir", tmp_path / "orchard", *influx]


def test_clean_prints_rows_and_explains_itself(tmp_path):
    path = tmp_path / "hill.csv"
    path.write_text(
        "Zeit;Temp °F\n28.05.2024 12:00;50\n28.05.2024 12:10;-999\n28.05.2024 12:20;51,8\n"
    )
    result = orchard("clean", path, "--tz", "Europe/Zurich")
    header, first, second, _ = result.stdout.splitlines()
    assert header == "time,node,quantity,raw,value,flag"
    assert first == "2024-05-28T10:00:00Z,hill,air_temp_c,10.0,10.0,good"
    assert second.endswith(",10.5,out_of_range+interpolated")
    assert 'air_temp_c from "Temp °F", in F' in result.stderr
    refused = orchard("clean", path, exit_code=1)
    assert not refused.stdout and "--tz" in refused.stderr and refused.stderr.count("\n") == 1


def test_a_line_that_is_lost_gives_exit_1_and_the_rest(station):
    whole = orchard("clean", station).stdout
    station.write_text(station.read_text() + "2024-06-31 10:00Z,1,2,3,4,5\n")
    result = orchard("clean", station, exit_code=1)
    assert result.stdout == whole and "no readable time" in result.stderr


def test_options_reach_the_reader(tmp_path):
    path = tmp_path / "odd.csv"
    path.write_text("stamp,site,x\n01/02/2024 10:00,a,41\n01/02/2024 10:00,b,50\n")
    options = "--tz UTC --date-order mdy --site b --column air_temp_c=x --unit air_temp_c=F"
    printed = orchard("clean", path, *options.split()).stdout
    assert printed.splitlines()[1:] == ["2024-01-02T10:00:00Z,b,air_temp_c,10.0,10.0,good"]
    orchard("clean", path, "--column", "wind=x", exit_code=2)


@pytest.mark.parametrize("node", ["north", '=HYPERLINK("x"), 2'])
def test_our_own_output_reads_back(station, tmp_path, node):
    printed = orchard("clean", station, "--node", node).stdout
    assert not pd.read_csv(io.StringIO(printed))["node"].str.startswith("=").any()
    (tmp_path / "again.csv").write_text(printed)
    assert orchard("clean", tmp_path / "again.csv").stdout == printed


def test_plot(station, tmp_path):
    orchard("clean", station, "--plot", tmp_path / "plot.png")
    assert Image.open(tmp_path / "plot.png").width > 500
    orchard("clean", station, "--plot", station, exit_code=2)


def test_export_equals_clean_however_often_and_in_whatever_parts_it_is_imported(
    station, store, tmp_path
):
    header, *rows = station.read_text().splitlines()
    for part in (rows[300:], rows[:350], rows, rows):
        (tmp_path / "part.csv").write_text("\n".join([header, *part]))
        orchard("import", tmp_path / "part.csv", "--node", "north", *store)
    assert orchard("export", *store).stdout == orchard("clean", station).stdout


def test_an_export_of_several_nodes_imports_into_another_store(station, tmp_path):
    first, second = (["--dir", tmp_path / name] for name in ("first", "second"))
    for node in ("a", "b"):
        orchard("import", station, "--node", node, *first)
    exported = tmp_path / "all.csv"
    exported.write_text(orchard("export", *first).stdout)
    assert "--site" in orchard("import", exported, "--node", "c", *second, exit_code=1).stderr
    orchard("import", exported, *second)
    assert orchard("export", *second).stdout == exported.read_text()


def test_import_takes_the_orchards_zone_and_export_a_range(tmp_path):
    (tmp_path / "orchard.toml").write_text('timezone = "Europe/Zurich"')
    path = tmp_path / "hill.csv"
    path.write_text("time,temp\n2024-05-28 12:00,10\n2024-05-28 12:10,10.1\n")
    assert "--node" in orchard("import", path, "--dir", tmp_path, exit_code=2).stderr
    orchard("import", path, "--dir", tmp_path, "--node", "a")
    printed = orchard("export", "--dir", tmp_path, "--node", "a", "--from", "2024-05-28 12:05")
    assert printed.stdout.splitlines()[1:] == ["2024-05-28T10:10:00Z,a,air_temp_c,10.1,10.1,good"]
    orchard("export", "--dir", tmp_path, "--node", "b", exit_code=2)
    orchard("export", "--dir", tmp_path / "mistyped", exit_code=2)


def test_import_brings_the_summaries_up_to_date(station, tmp_path, own_influx):
    for node in ("a", "b"):
        orchard("import", station, "--node", node, "--dir", tmp_path, "--influx", own_influx)
    with closing(Influx(own_influx)) as influx:
        rows = influx.query("SELECT days, node FROM monthly")
    assert [(row["node"], row["days"]) for row in rows] == [("a", 5), ("b", 5)]


def test_progress_shows_only_once_a_job_is_slow(monkeypatch, capsys):
    assert list(progress.with_progress("abcd", "Job")) == list("abcd")
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_EVERY_S", 0)
    list(progress.with_progress("ab", "Job"))
    assert capsys.readouterr().err == "Job: 50%\nJob: 100%\n"
