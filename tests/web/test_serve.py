import time

from click.testing import CliRunner

from orchard_app.cli import main
from orchard_ingest.stores import open_store
from tests.services import free_port
from tests.services.sender import Sender
from tests.web.parts import Served, leaf_jpeg


def test_an_empty_folder_takes_readings_and_stops_cleanly(tmp_path):
    reading = {"seq": 1, "time": int(time.time()), "air_temp_c": 18.4, "humidity_pct": 70}
    with Served(tmp_path / "new") as server, server.client() as client:
        health = client.get("/health")
        assert health.status_code == 200
        assert "No blocks yet" in client.get("/").text
        with Sender(health.json()["mqtt"]) as sender:
            sender.deliver("first", [reading])
        assert "first" in client.get("/api/v1/export/readings.csv").text
        assert "orchard_hop_up" in client.get("/metrics").text
        assert server.stop() == 0
    assert "Traceback" not in server.log.read_text()
    with open_store(tmp_path / "new") as store:
        assert store.read_cleaned("first")["air_temp_c"].tolist() == [18.4]


def test_scouting_goes_on_while_influxdb_is_away(tmp_path):
    with Served(tmp_path / "new", "--influx", f"http://127.0.0.1:{free_port()}") as server:
        with server.client() as client:
            assert client.get("/health").status_code == 503
            assert "InfluxDB" in client.get("/api/v1/blocks").json()["error"]
            assert client.get("/scout").status_code == 200
            assert client.post("/api/v1/photos", content=leaf_jpeg()).status_code == 200
        assert server.stop() == 0
    assert "Traceback" not in server.log.read_text()


def test_beyond_loopback_it_does_not_start_without_a_password(tmp_path):
    call = ["serve", "--dir", str(tmp_path), "--host", "0.0.0.0"]
    for password in (None, "short"):
        result = CliRunner().invoke(main, call, env={"ORCHARD_WEB_PASSWORD": password})
        assert result.exit_code == 2
        assert "ORCHARD_WEB_PASSWORD" in result.stderr
