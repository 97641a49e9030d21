import json
import zipfile
from contextlib import closing
from datetime import UTC, datetime

import pytest

from orchard_app.backup import points
from orchard_ingest.influx import Influx, line
from orchard_ingest.stores import open_store
from tests.stream_data import weather


@pytest.fixture
def farm(tmp_path, orchard):
    directory = tmp_path / "farm"
    (directory / "records").mkdir(parents=True)
    (directory / "records/Äpfel 1.jpg").write_bytes(bytes(range(256)) * 50)
    orchard("enrol", "row7", "--dir", directory)
    return directory


def test_a_running_orchard_comes_back_whole(orchard, farm, tmp_path):
    with open_store(farm) as store:
        store.add_frame("row7", weather(300))
        assert list(farm.glob("*-wal"))  # The readings are not yet in the main file.
        first = orchard("backup", farm / "first.zip", "--dir", farm).stdout.strip()
    orchard("restore", first, "--dir", tmp_path / "new")
    exported = [orchard("export", "--dir", tmp_path / name).stdout for name in ("farm", "new")]
    assert exported[0] == exported[1] and len(exported[0].splitlines()) > 1000
    for name in ("records/Äpfel 1.jpg", "mqtt/passwords"):
        assert (tmp_path / "new" / name).read_bytes() == (farm / name).read_bytes()
    for private in (farm / "first.zip", tmp_path / "new/mqtt/passwords"):
        assert private.stat().st_mode & 0o077 == 0
    assert not list((tmp_path / "new").rglob("*.zip"))


def test_influxdb_comes_back_point_for_point(orchard, farm, tmp_path, own_influx, monkeypatch):
    def everything():
        with closing(Influx(own_influx)) as influx:
            return influx.series("SELECT * FROM /.*/ GROUP BY *")

    with open_store(farm, own_influx) as store, closing(Influx(own_influx)) as influx:
        for seed, node in enumerate(["row7", "a \"b',=c"]):
            store.add_frame(node, weather(250, seed))
        fields, time = {"note": 'a "b" \\', "sure": True, "n": 3}, datetime(2024, 6, 1, tzinfo=UTC)
        influx.write([line("diagnosis", tags, fields, time) for tags in ({}, {"block": "Süd"})])
    before = everything()
    monkeypatch.setattr(points, "PAGE_POINTS", 100)
    orchard("backup", tmp_path / "b.zip", "--dir", farm, "--influx", own_influx)

    restore = ["restore", tmp_path / "b.zip", "--dir", tmp_path / "new"]
    assert "--influx" in orchard(*restore, exit_code=2).stderr
    assert "already holds" in orchard(*restore, "--influx", own_influx, exit_code=2).stderr
    monkeypatch.setenv("ORCHARD_INFLUX_DATABASE", f"restored_{tmp_path.parent.name}")
    orchard(*restore, "--influx", own_influx)
    assert everything() == before
    orchard("restore", tmp_path / "b.zip", "--dir", tmp_path / "files", "--files-only")
    assert (tmp_path / "files/mqtt/passwords").exists()


def test_a_backup_that_fails_leaves_no_file(orchard, farm, tmp_path, dead_url):
    url = dead_url.replace("mqtt", "http")
    assert url in orchard("backup", tmp_path, "--dir", farm, "--influx", url, exit_code=1).stderr
    assert list(tmp_path.iterdir()) == [farm]


def test_nothing_is_written_over(orchard, farm, tmp_path):
    made = orchard("backup", tmp_path, "--dir", farm)
    assert "give --influx" in made.stderr
    path = made.stdout.strip()
    assert "exists" in orchard("backup", path, "--dir", farm, exit_code=2).stderr
    assert "not empty" in orchard("restore", path, "--dir", farm, exit_code=2).stderr


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-40], lambda data: data.replace(b"ABCD", b"ABCE", 1), lambda _: b""],
    ids=["cut short", "one bit", "empty"],
)
def test_a_damaged_backup_restores_nothing(orchard, farm, tmp_path, damage):
    path = tmp_path / "b.zip"
    orchard("backup", path, "--dir", farm)
    path.write_bytes(damage(path.read_bytes()))
    assert "damaged" in orchard("restore", path, "--dir", tmp_path / "new", exit_code=1).stderr
    assert not list((tmp_path / "new").iterdir())


@pytest.mark.parametrize(
    ("member", "complaint"),
    [("orchardwatch-backup.json", "Orchardwatch 9.0. Upgrade"), ("other.json", "not a backup")],
)
def test_a_newer_or_foreign_zip_is_refused(orchard, tmp_path, member, complaint):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr(member, json.dumps({"version": 2, "written_by": "9.0"}))
    result = orchard("restore", tmp_path / "b.zip", "--dir", tmp_path / "new", exit_code=1)
    assert complaint in result.stderr
