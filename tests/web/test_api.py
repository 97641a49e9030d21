import csv
import html
import io
import re
from datetime import timedelta

import av
import pytest

from orchard_fusion.drawn import draw_leaf
from tests.web.parts import leaf_jpeg, this_hour

ODD_BLOCK = "=Row <b>7</b> & 8/9"


def upload(client, content=None, **query):
    response = client.post("/api/v1/photos", params=query, content=content or leaf_jpeg())
    return response.raise_for_status().json()[0]


def review(client, diagnosis, **fields):
    return client.put(f"/api/v1/diagnoses/{diagnosis['id']}/review", json=fields)


def exported(client, name, **query):
    content = client.get(f"/api/v1/export/{name}.csv", params=query).raise_for_status().content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_blocks_come_worst_first(client):
    blocks = client.get("/api/v1/blocks").json()
    levels = {block["name"]: block["level"] for block in blocks}
    assert (blocks[0]["name"], blocks[-1]["name"]) == ("Wet", "Dry")
    assert (levels["Wet"], levels["Quiet"], levels["Dry"]) == ("infection", "unknown", "low")
    assert blocks[0]["infections"][0]["disease"] == "scab"


def test_looking_back(client):
    at = (this_hour() - timedelta(days=3)).isoformat()
    assert client.get("/api/v1/blocks/Wet", params={"at": at}).json()["level"] == "low"
    assert "looking back" in client.get("/", params={"at": at}).text


def test_a_block_whose_readings_are_long_past_leads_back_to_them(client):
    at = this_hour() + timedelta(days=400)
    page = client.get("/block", params={"name": "Wet", "at": at.isoformat()}).text
    link, day = re.search(r'href="([^"]+)">Go back to the last ones, of ([^<]+)', page).groups()
    assert re.fullmatch(r"\d+ \w+ 20\d\d", day)
    assert "infection began" in client.get(html.unescape(link)).text


def test_nodes_and_their_hours(client):
    states = {node["name"]: node["state"] for node in client.get("/api/v1/nodes").json()}
    assert states == {"dry": "ok", "quiet": "silent", "wet": "ok"}
    start = this_hour() - timedelta(hours=40)
    hours = client.get("/api/v1/weather", params={"node": "wet", "start": start.isoformat()}).json()
    assert hours[0]["time"] == f"{start:%Y-%m-%dT%H:%M:%SZ}"
    assert sum(hour["rain_mm"] for hour in hours) == pytest.approx(14 * 1.2)


def test_a_photo_is_diagnosed_with_its_blocks_weather_and_recorded_once(client):
    photo, taken_at = leaf_jpeg(), this_hour().isoformat()
    found = upload(client, photo, name="leaf 1.jpg", block="Wet", taken_at=taken_at)
    assert (found["block"], found["source"]["used_weather"]) == ("Wet", True)
    assert upload(client, photo, block="Wet")["id"] == found["id"]
    path = f"/api/v1/diagnoses/{found['id']}"
    assert client.get(path).json() == found
    assert client.get(f"{path}/overlay").headers["content-type"] == "image/jpeg"
    assert client.get(f"{path}/original").content == photo
    assert "Weather the model attended to" in client.get(f"/diagnoses/{found['id']}").text


def test_a_video_is_diagnosed(client):
    clip, leaf = io.BytesIO(), draw_leaf("scab", 1000, size_px=320)[0]
    with av.open(clip, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 10, width=320, height=320, bit_rate=4_000_000)
        for _ in range(15):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(leaf)))
        container.mux(stream.encode())
    assert upload(client, clip.getvalue(), name="clip.mp4")["source"]["is_video"]


def test_incidence_follows_the_sample_and_the_corrections(client):
    sample = {"block": "Counted", "examined": 50, "method": "random"}
    for _ in range(2):
        client.put("/api/v1/samples/first", json=sample).raise_for_status()
    diseased, healthy, late = (
        upload(client, sample="first"),
        upload(client, sample="first"),
        upload(client),
    )
    client.put(f"/api/v1/diagnoses/{late['id']}/place", json={"sample": "first"}).raise_for_status()
    corrected = review(
        client, diseased, verdict="diseased", diseases=["Ring rot"], severity_pct=7.4
    )
    review(client, late, verdict="diseased", diseases=["scab"], severity_pct=2.6)
    review(client, healthy, verdict="healthy")
    assert (corrected.json()["grade"], corrected.json()["diseases"][0]["name"]) == (3, "ring_rot")
    assert corrected.json()["by_model"] == diseased["by_model"]
    (visit,) = client.get("/api/v1/blocks/Counted").json()["visits"]
    assert (visit["affected"], visit["examined"], visit["incidence"]["pct"]) == (2, 50, 4)
    assert visit["mean_severity_pct"] == pytest.approx(5)
    assert len(client.get("/api/v1/diagnoses", params={"sample": "first"}).json()) == 3


def test_a_passing_photo_does_not_hide_the_last_incidence(client):
    sample = {"block": "Hill", "examined": 40, "affected": 10, "method": "random"}
    last_week = (this_hour() - timedelta(weeks=1)).isoformat()
    client.put("/api/v1/samples/hill", json=sample | {"time": last_week}).raise_for_status()
    upload(client, block="Hill")
    (hill,) = (block for block in client.get("/api/v1/blocks").json() if block["name"] == "Hill")
    assert hill["latest_visit"]["photos"] == 1
    assert hill["latest_incidence"]["incidence"]["pct"] == 25
    assert "10 of 40" in client.get("/").text


@pytest.mark.parametrize("content", [b"", b"not a photo", leaf_jpeg()[:900]], ids=len)
def test_an_unreadable_upload_is_named_and_leaves_nothing(client, served, content):
    response = client.post("/api/v1/photos", params={"name": "IMG_1.jpg"}, content=content)
    assert response.status_code == 422
    assert "IMG_1.jpg" in response.json()["error"]
    assert str(served.directory) not in response.text
    assert not list((served.directory / "uploads").iterdir())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"block": "Nowhere"}, "Nowhere"),
        ({"examined": 0}, "examined"),
        ({"affected": 11}, "affected"),
        ({"method": "guess"}, "method"),
        ({"time": "2150-01-01"}, "future"),
        ({"time": "0001-01-01"}, "2000"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_wrong_sample_is_refused_by_name(client, change, named):
    fields = {"block": "Dry", "examined": 10, "method": "random"} | change
    response = client.put("/api/v1/samples/wrong", json=fields)
    assert response.status_code == 422
    assert named in response.json()["error"]


@pytest.mark.parametrize(
    "path",
    ["blocks/Nowhere", "diagnoses/99999", "samples/none", "reports/orchard.toml", "weather?node=x"],
)
def test_what_is_not_there(client, path):
    response = client.get(f"/api/v1/{path}")
    assert (response.status_code, response.json()["error"][:11]) == (404, "There is no")


def test_a_body_that_is_not_json_says_what_to_send(client):
    assert "Send a JSON object" in client.put("/api/v1/samples/x", content="{").json()["error"]


def test_names_stay_text_on_pages_and_in_spreadsheets(client):
    found = upload(client, name='=1+1 <i>"é"</i>.jpg', block=ODD_BLOCK)
    assert client.get(f"/api/v1/blocks/{ODD_BLOCK}").json()["name"] == ODD_BLOCK
    assert "Row &lt;b&gt;7" in client.get("/").text
    assert "<i>" not in client.get(f"/diagnoses/{found['id']}").text
    assert client.get(f"/api/v1/diagnoses/{found['id']}/original").status_code == 200
    (row,) = exported(client, "diagnoses", block=ODD_BLOCK)
    assert (row["block"], row["file"][:5]) == (f"'{ODD_BLOCK}", "'=1+1")


def test_exports(client):
    assert {row["block"] for row in exported(client, "infections")} == {"Wet"}
    readings = exported(client, "readings")
    assert {row["node"] for row in readings} == {"dry", "quiet", "wet"}
    assert any(row["raw"] == "45.0" and row["flag"] != "good" for row in readings)


def test_a_report_on_request_joins_the_past_ones(client):
    report = client.post("/api/v1/reports").raise_for_status().json()
    assert report in client.get("/api/v1/reports").json()
    assert report["html"] in client.get("/reports").text
    assert "Scab infection" in client.get(report["html"]).text
    assert client.get(report["pdf"]).content.startswith(b"%PDF")


def test_the_manual_lists_every_route(client, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "web.md").read_text()
    listed = set(re.findall(r"`(?:GET|PUT|POST) /([\w/{}.]+)", manual))
    routes = client.get("/api/v1/openapi.json").json()["paths"]
    assert {route.removeprefix("/api/v1")[1:] for route in routes} == listed
