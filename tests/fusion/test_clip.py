import av
import cv2
import numpy as np
import pytest

from orchard_core.errors import InputError
from orchard_fusion.drawn import draw_leaf
from orchard_fusion.video.clip import Clip
from tests.fusion.films import encode, handheld

LEAF = draw_leaf("rust", 1, size_px=160)[0][16:144]


def read(path, span_s=0.0):
    with Clip(path) as clip:
        return list(iter(lambda: clip.sharpest_within(span_s), None))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mov", "libx265"), ("a.avi", "mpeg4"), ("a.ts", "libx264")],
)
def test_every_frame_is_read_with_its_time(tmp_path, name, codec):
    frames = read(encode(tmp_path / name, [LEAF] * 6, codec=codec))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(6) / 30, abs=0.002)
    assert cv2.absdiff(frames[-1].picture, LEAF).mean() < 7


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_rotated_clip_has_its_marked_corner_in_the_right_place(tmp_path, quarters):
    upright = np.zeros((96, 64, 3), np.uint8)
    upright[:16, :16] = 255
    # A display matrix gives the anticlockwise turn that a player applies.
    path = encode(tmp_path / "a.mp4", [np.rot90(upright, -quarters)] * 2, rotation=90 * quarters)
    assert cv2.absdiff(read(path)[0].picture, upright).mean() < 2


def test_a_tag_that_is_not_utf8_costs_neither_the_frames_nor_the_other_tags(tmp_path):
    path = encode(tmp_path / "a.mp4", [LEAF] * 2, tags={"title": "Hohe", "comment": "Row 3"})
    path.write_bytes(path.read_bytes().replace(b"Hohe", "Höhe".encode("latin-1")))
    with Clip(path) as clip:
        assert clip.tags["comment"] == "Row 3"
    assert len(read(path)) == 2


def test_an_hdr_clip_has_the_colours_of_a_photo(tmp_path):
    leaf_green, as_hlg = (80, 140, 50), (84, 112, 52)
    options = {"color_trc": "arib-std-b67", "color_primaries": "bt2020"}
    path = encode(tmp_path / "a.mov", [np.full((64, 64, 3), as_hlg, np.uint8)], options=options)
    assert read(path)[0].picture[0, 0].tolist() == pytest.approx(leaf_green, abs=8)


def test_the_sharpest_frame_of_each_span_is_chosen(tmp_path):
    frames = [cv2.blur(LEAF, (7, 7))] * 12
    frames[2] = frames[11] = LEAF
    chosen = read(encode(tmp_path / "a.mp4", frames), 0.2)
    assert [round(30 * frame.time_s) for frame in chosen] == [2, 11]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("kept_share", [0, 0.003, 0.6])
def test_a_cut_off_or_empty_clip_is_refused(tmp_path, name, kept_share):
    path = encode(tmp_path / name, handheld(LEAF, 60))
    path.write_bytes(path.read_bytes()[: int(kept_share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        read(path)


def test_a_sound_file_is_refused(tmp_path):
    with av.open(tmp_path / "memo.mp4", "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(stream.encode(silence) + stream.encode())
    with pytest.raises(InputError, match="only sound"):
        read(tmp_path / "memo.mp4")


@pytest.mark.parametrize("text", ["ffconcat version 1.0\nfile a.mp4\n", "Row 7 looks bad.\n" * 99])
def test_text_is_no_video_even_if_it_names_one(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.mp4", [LEAF] * 3)
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(InputError, match="no photo or video"):
        read(tmp_path / "list.txt")
