"""Clips and a camera, with the shipped model."""

import json
import urllib.error
import urllib.request
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orchard_app.cli import main
from orchard_fusion.diagnosis import Diagnoser
from orchard_fusion.drawn import draw_leaf
from orchard_fusion.overlay import LESION_COLOURS
from orchard_fusion.video import camera
from orchard_fusion.video.live_page import LivePage
from tests.fusion.films import Fruit, encode, handheld, walk

RUST, HEALTHY, SCAB = (
    draw_leaf(disease, seed, pct, 320)[0]
    for disease, seed, pct in [("rust", 2, 5), ("healthy", 1, 0), ("scab", 4, 18)]
)


@pytest.fixture(scope="module")
def diagnoser():
    return Diagnoser(threads=1)


def names(findings):
    return [found.diseases[0].name if found.diseases else found.status for found in findings]


def test_a_clip_agrees_with_a_still_though_most_of_it_is_blurred(diagnoser, tmp_path):
    frames = list(handheld(RUST, 60))
    frames[5:42] = [cv2.blur(frame, (17, 17)) for frame in frames[5:42]]
    found = diagnoser.diagnose(encode(tmp_path / "leaf.mp4", frames))
    still, _ = diagnoser.examiner.examine(RUST, None)
    assert names(found.findings) == names([still]) == ["rust"]
    assert found.severity_pct == pytest.approx(still.severity_pct, abs=1)
    assert found.retake == ()


def test_a_walk_counts_each_leaf_once_and_leads_with_the_worst(diagnoser, tmp_path):
    path = encode(tmp_path / "row.mp4", walk([RUST, SCAB, HEALTHY, SCAB]))
    found = diagnoser.diagnose(path)
    assert sorted(names(found.findings)) == ["healthy", "rust", "scab"]
    assert names([found]) == ["scab"]
    assert found.to_json()["findings"][0]["end_s"] == pytest.approx(1.2, abs=0.4)


def test_repeated_frames_are_examined_once_with_the_clips_weather(diagnoser, tmp_path, monkeypatch):
    examine, calls = diagnoser.examiner.examine, []
    monkeypatch.setattr(
        diagnoser.examiner, "examine", lambda *a, **k: calls.append(a) or examine(*a, **k)
    )
    tags = {"creation_time": "2024-06-01T09:00:00Z"}
    path = encode(tmp_path / "still.mp4", [RUST] * 45, tags=tags)
    weather = pd.DataFrame({"air_temp_c": 14.0}, [datetime(2024, 5, 25, tzinfo=UTC)])
    found = diagnoser.diagnose(path, lambda _capture: weather)
    assert len(calls) <= 2
    assert names(found.findings) == ["rust"]
    assert found.used_weather


def test_a_clip_of_nothing_has_no_findings(diagnoser, tmp_path):
    found = diagnoser.diagnose(encode(tmp_path / "pocket.mp4", [np.zeros_like(RUST)] * 20))
    assert (found.status, found.findings, found.retake) == ("rejected", [], ("dark",))


def test_a_turned_fruit_gets_its_map(tmp_path):
    path = encode(tmp_path / "apple.mp4", (p for p, _ in Fruit(0).turn(1, 48)), rate=15)
    result = CliRunner().invoke(
        main, ["diagnose", str(path), "--json", "--overlays", str(tmp_path), "--fill", "diffusion"]
    )
    (finding,) = json.loads(result.stdout)["findings"]
    assert (finding["status"], finding["organ"]) == ("diseased", "fruit")
    assert finding["surface"]["closed"]
    assert (tmp_path / "apple.surface.jpg").exists()


def plug_in(monkeypatch, frames, *, opens=True):
    """A camera that gives these frames, 15 a second, and then the user presses Ctrl-C."""

    def read():
        for frame in frames:
            return True, frame[..., ::-1].copy()
        raise KeyboardInterrupt

    device = SimpleNamespace(isOpened=lambda: opens, read=read, set=max, release=list)
    monkeypatch.setattr(cv2, "VideoCapture", lambda _number: device)
    monkeypatch.setattr(camera, "time", SimpleNamespace(monotonic=count(0, 1 / 15).__next__))


def test_a_camera_gives_a_line_for_each_leaf(monkeypatch):
    plug_in(monkeypatch, walk([RUST, HEALTHY], 18, 6))
    result = CliRunner().invoke(main, ["diagnose", "--camera", "0", "--json"])
    assert result.exit_code == 0
    lines = map(json.loads, result.stdout.splitlines())
    assert [line["status"] for line in lines] == ["diseased", "healthy"]


def test_a_missing_camera_is_named(monkeypatch):
    plug_in(monkeypatch, [], opens=False)
    result = CliRunner().invoke(main, ["diagnose", "--camera", "3"])
    assert result.exit_code == 1
    assert "Camera 3 can't be opened" in result.stderr


def test_the_live_page_streams_the_overlay_only_at_its_own_address(diagnoser):
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with LivePage() as page:
        page.show(RUST, diagnoser.examiner.examine(RUST, None)[0])
        with fetch(f"{page.url}frames") as stream:
            jpeg = stream.read(150_000).split(b"\r\n\r\n", 1)[1].split(b"\r\n--frame")[0]
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(page.url.replace(page.root, "/frames"))
    shown = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert (np.abs(shown - np.array(LESION_COLOURS[0])).sum(axis=2) < 120).sum() > 200
