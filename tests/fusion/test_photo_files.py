"""Photos as they come: formats, rotation, colour, size and damage."""

import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from orchard_core.errors import InputError
from orchard_fusion.arrays import stretch
from orchard_fusion.capture import photo_capture
from orchard_fusion.drawn import draw_leaf
from orchard_fusion.media import find_media
from orchard_fusion.photo import load_photo

pillow_heif.register_heif_opener()
LEAF = Image.fromarray(draw_leaf("rust", 1, size_px=160)[0][16:144])
SUFFIXES = [".jpg", ".png", ".webp", ".heic", ".tif"]


def difference(picture, expected):
    assert picture.shape == np.shape(expected)
    return np.abs(picture.astype(int) - np.asarray(expected)).mean()


def tagged(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_format_comes_out_upright(tmp_path, suffix, orientation):
    stored = LEAF.copy()
    stored.info["exif"] = tagged({6: 8, 8: 6}.get(orientation, orientation)).tobytes()
    path = tmp_path / f"leaf{suffix}"
    ImageOps.exif_transpose(stored).save(path, exif=tagged(orientation).tobytes())
    assert difference(load_photo(path).picture, LEAF) < 5


def test_format_is_read_from_the_content(tmp_path):
    LEAF.save(tmp_path / "leaf.jpg", "HEIF")
    assert difference(load_photo(tmp_path / "leaf.jpg").picture, LEAF) < 5


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "I;16"])
def test_every_mode_becomes_rgb(tmp_path, mode):
    path = tmp_path / ("leaf.jpg" if mode == "CMYK" else "leaf.png")
    if mode == "I;16":
        expected = LEAF.convert("L")
        Image.fromarray(np.asarray(expected).astype(np.uint16) * 257).save(path)
    else:
        expected = LEAF.convert(mode)
        expected.save(path)
    assert difference(load_photo(path).picture, expected.convert("RGB")) < 5


def test_transparent_pixels_are_white_whatever_they_hide(tmp_path):
    cut_out = LEAF.copy()
    cut_out.putalpha(0)
    cut_out.save(tmp_path / "leaf.png")
    assert (load_photo(tmp_path / "leaf.png").picture == 255).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_large_photo_is_reduced_to_what_a_small_one_gives(tmp_path, suffix):
    path = tmp_path / f"large{suffix}"
    LEAF.resize((3001, 2403)).save(path, compress_level=1)
    picture = load_photo(path).picture
    assert max(picture.shape) < 800
    assert difference(stretch(picture, 128), stretch(np.asarray(LEAF), 128)) < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_200_megapixel_jpeg_is_read(tmp_path):
    Image.new("L", (16384, 12288), 90).save(tmp_path / "huge.jpg")
    assert load_photo(tmp_path / "huge.jpg").picture.shape == (512, 683, 3)


def test_stretching_averages_fine_detail_away():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[::2] = 255
    assert np.ptp(stretch(stripes, 256)[2:-2]) < 8


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_half_a_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"half{suffix}"
    LEAF.save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"half\..* cut off"):
        load_photo(path)


def test_a_tiled_heic_that_lacks_its_last_tiles_is_refused(tmp_path):
    path = tmp_path / "tiled.heic"
    LEAF.resize((256, 256)).save(path, tile_size=64)
    assert load_photo(path).picture.shape == (256, 256, 3)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="cut off"):
        load_photo(path)


@pytest.mark.parametrize(
    ("size", "reason"), [((16320, 12240), "too few for a photo"), ((60000, 60000), "200 MP")]
)
def test_a_pixel_bomb_is_refused_by_its_header(tmp_path, size, reason):
    path = tmp_path / "bomb.png"
    LEAF.save(path)
    data, header = path.read_bytes(), b"IHDR" + struct.pack(">II5B", *size, 8, 2, 0, 0, 0)
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match=reason):
        load_photo(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from([".jpg", ".png", ".webp", ".tif"]),
    st.dictionaries(st.integers(0, 330), st.integers(0, 255), max_size=4),
)
def test_a_damaged_header_gives_a_picture_or_a_clear_error(tmp_path_factory, suffix, damage):
    exif = tagged(6)
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2024:06:01 10:00:00"}
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (46.0, 1.0, 2.0), 7: (8.0, 0.0, 0.0), 29: "2024:06:01"}
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    LEAF.resize((48, 48)).save(path, exif=exif.tobytes())
    data = bytearray(path.read_bytes())
    for position, byte in damage.items():
        data[position] = byte
    path.write_bytes(data)
    try:
        photo = load_photo(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert photo.picture.shape[2] == 3
        assert photo_capture(photo.exif, None).time_source


def test_folders_yield_media_at_any_depth_without_hidden_files(tmp_path):
    for name in ("b.JPG", "row 2/a.mov", "._b.JPG", ".thumbnails/c.jpg", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_media(tmp_path) == [tmp_path / "b.JPG", tmp_path / "row 2/a.mov"]
