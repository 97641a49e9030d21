"""Labelled photos in each layout, and how they are divided."""

import base64
import io
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as run_lengths

from orchard_core.errors import InputError, UsageError
from orchard_fusion.datasets.index import read_index
from orchard_fusion.datasets.names import read_disease_list, read_label
from orchard_fusion.datasets.sources import read_examples, select_examples
from orchard_fusion.datasets.splits import k_folds, site_folds, with_split
from orchard_fusion.drawn import draw_leaf, save_drawn
from orchard_models.examples import Example

quick = settings(derandomize=True, max_examples=40, deadline=None)
LEFT_HALF = [[0, 0], [100, 0], [100, 100], [0, 100]]  # Of a 200 x 100 photo.
ITS_TOP_FIFTH = [[0, 0], [100, 0], [100, 20], [0, 20]]


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (200, 100), "green").save(path)
    return path


def numbered(number, source="", diseases=()):
    return Example(np.array([number]), "leaf", diseases, source=source, split="")


def assert_a_fifth_of_the_left_half_is_lesion(mask):
    assert not mask[:, 129:].any() and mask[:, :127].all()
    assert (mask == 2).sum() / (mask > 0).sum() == pytest.approx(0.2, abs=0.005)
    assert (mask[:50, :127] == 2).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Apple___Apple_scab", ("", ("scab",))),
        ("Apple___healthy", ("", ())),
        ("Grey mold (fruit)", ("fruit", ("gray_mould",))),
        ("Frog-eye leaf spot", ("leaf", ("black_rot",))),
        ("fruit_rot", ("fruit", ("fruit_rot",))),
        ("scab+rust", ("", ("rust", "scab"))),
        ("Background_without_leaves", ("none", ())),
        ("diseased", ("", None)),
        ("轮纹病", ("", ("轮纹病",))),
    ],
)
def test_names_as_people_write_them(text, expected):
    assert read_label(text) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("scab black_rot", ("black_rot", "scab")),
        ("Powdery Mildew, cedar apple rust", ("powdery_mildew", "rust")),
        ("ring rot scab", ("ring_rot", "scab")),
        ("Healthy", ()),
        ("", ()),
        ("?", None),
        ("??", None),
        ("\uff33cab", ("scab",)),  # A full-width S.
        ("Re\u0301sine", ("résine",)),  # The accent as macOS stores it.
    ],
)
def test_a_cell_of_diseases(cell, expected):
    assert read_disease_list(cell) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_index_from_a_spreadsheet(tmp_path, encoding):
    text = "Our photos\r\nFile; Disease ;Site;Organ\r\nSüd\\a.jpg;Scab;Süd;Leaves\r\n;;;\r\n"
    (tmp_path / "index.csv").write_bytes(text.encode(encoding))
    [example] = read_index(tmp_path / "index.csv")
    assert example == Example(tmp_path / "Süd/a.jpg", "leaf", ("scab",), source="Süd", split="")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,what\na.jpg,scab", "no header with the columns image and diseases"),
        ("image,diseases,split\na.jpg,scab,tran", "line 2: split is 'tran'"),
        ("image,diseases\na.jpg,scab,rust", "line 2: it has 3 cells"),
        ("image,diseases\na.jpg", "line 2: it has 1 cells"),  # Not "healthy".
        ('image,diseases\n"a.jpg,scab\nb.jpg,', "Check its quotes"),
        ("image,diseases\na.jpg,N/A", "line 2: diseases is 'N/A'"),
        ("image,diseases\n", "holds no labelled photos"),
    ],
)
def test_a_faulty_index_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "index.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_examples(tmp_path)


def test_class_folders_with_splits_and_organs(tmp_path):
    for name in "train/fruit/Ring rot/a.jpg", "valid/leaf/healthy/b.png", "test/other_plant/c.jpg":
        photo(tmp_path / "north" / name)
    photo(tmp_path / "north/.thumbnails/d.jpg")
    found = {(e.split, e.organ, e.diseases, e.source) for e in read_examples(tmp_path / "north")}
    assert found == {
        ("train", "fruit", ("ring_rot",), "north"),
        ("val", "leaf", (), "north"),
        ("test", "other_plant", (), "north"),
    }


def test_the_default_model_finds_an_organ_that_no_folder_names(tmp_path, caplog):
    (tmp_path / "scab").mkdir()
    save_drawn(tmp_path / "scab/a.jpg", draw_leaf("scab", 1)[0])
    assert read_examples(tmp_path)[0].organ == "leaf"
    assert "1 leaves and 0 fruit" in caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.jpg", "in no folder"),
        ("_/a.jpg", "in no folder"),
        ("north/scab/a.jpg", "'north' or 'scab'"),
    ],
)
def test_an_unclear_class_is_not_guessed(tmp_path, name, message):
    photo(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_examples(tmp_path)


def labelme(folder, *shapes):
    photo(folder / "images/a.jpg")
    file = {"imagePath": "..\\old\\a.jpg", "imageWidth": 200, "imageHeight": 100, "shapes": shapes}
    (folder / "a.json").write_text(json.dumps(file))
    [example] = read_examples(folder)
    assert example.image == folder / "images/a.jpg"
    return example


def test_labelme_polygons_in_any_order(tmp_path):
    example = labelme(
        tmp_path, {"label": "Scab", "points": ITS_TOP_FIFTH}, {"label": "leaf", "points": LEFT_HALF}
    )
    assert (example.organ, example.diseases, example.mask_by) == ("leaf", ("scab",), "authors")
    assert_a_fifth_of_the_left_half_is_lesion(example.mask)


def test_labelme_circles_and_painted_masks(tmp_path):
    painted = io.BytesIO()
    Image.new("1", (20, 10), 1).save(painted, "PNG")
    spot = {"shape_type": "mask", "mask": base64.b64encode(painted.getvalue()).decode()}
    example = labelme(
        tmp_path,
        {"label": "apple", "shape_type": "circle", "points": [[50, 50], [90, 50]]},
        {"label": "lesion", "points": [[40, 45], [59, 54]], **spot},
    )
    assert (example.organ, example.diseases) == ("fruit", None)
    assert (example.mask > 0).mean() == pytest.approx(np.pi * 40**2 / 20_000, rel=0.02)
    assert (example.mask == 2).mean() == pytest.approx(200 / 20_000, rel=0.1)


def test_a_box_names_the_disease_but_gives_no_area(tmp_path):
    box = {"label": "rust", "shape_type": "rectangle", "points": [[1, 1], [30, 30]]}
    example = labelme(tmp_path, {"label": "leaf", "points": LEFT_HALF}, box)
    assert (example.diseases, example.mask) == (("rust",), None)


def test_a_shape_type_in_another_case_keeps_its_area(tmp_path):
    example = labelme(tmp_path, {"label": "leaf", "shape_type": " Polygon", "points": LEFT_HALF})
    assert (example.mask > 0).mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("shape", "message"),
    [({"label": ""}, "has no name"), ({"label": "scab", "shape_type": "blob"}, "'blob' is not")],
)
def test_an_unclear_shape_is_not_guessed(tmp_path, shape, message):
    with pytest.raises(InputError, match=message):
        labelme(tmp_path, {"points": LEFT_HALF, **shape})


def test_only_an_outlined_leaf_is_healthy_not_an_untouched_photo(tmp_path):
    assert labelme(tmp_path, {"label": "leaf", "points": LEFT_HALF}).diseases == ()
    assert labelme(tmp_path).diseases is None


def coded_lesion():
    pixels = np.zeros((100, 200), np.uint8, order="F")
    pixels[:20, :100] = 1
    return {"size": [100, 200], "counts": run_lengths.encode(pixels)["counts"].decode()}


@pytest.mark.parametrize(
    "lesion",
    [
        [np.ravel(ITS_TOP_FIFTH).tolist()],
        coded_lesion(),
        {"size": [100, 200], "counts": [0, *[20, 80] * 99, 20, 10_080]},
    ],
)
def test_coco_polygons_and_run_lengths(tmp_path, lesion):
    file = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "leaf"}, {"id": 2, "name": "rust"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "segmentation": [np.ravel(LEFT_HALF).tolist()]},
            {"image_id": 7, "category_id": 2, "segmentation": lesion},
        ],
    }
    image = photo(tmp_path / "val2024/a.jpg")
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations/instances_val2024.json").write_text(json.dumps(file))
    for given_path in tmp_path, tmp_path / "annotations/instances_val2024.json":
        [example] = read_examples(given_path)
        assert (example.image, example.split, example.diseases) == (image, "val", ("rust",))
        assert_a_fifth_of_the_left_half_is_lesion(example.mask)


@pytest.mark.parametrize("text", ['{"shapes": [', '{"shapes": 3}', "[" * 100_000])
def test_a_damaged_annotation_file_is_named(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=r"a\.json can't be read"):
        read_examples(tmp_path)


def test_splits_are_six_two_two_and_follow_the_photo_not_its_name(tmp_path):
    counts = Counter(with_split(numbered(number)).split for number in range(3000))
    shares = [counts[split] / 3000 for split in ("train", "val", "test")]
    assert shares == pytest.approx([0.6, 0.2, 0.2], abs=0.03)
    for number in range(12):
        photo(tmp_path / f"leaf/scab/{number}.png")
    assert len({example.split for example in read_examples(tmp_path)}) == 1


def test_an_unknown_source_or_an_empty_split_is_named(tmp_path):
    photo(tmp_path / "north/train/leaf/scab/a.jpg")
    with pytest.raises(UsageError, match="The photos have north"):
        select_examples(read_examples(tmp_path / "north"), ["train"], ["south"])
    with pytest.raises(UsageError, match="in the split val"):
        select_examples(read_examples(tmp_path / "north"), ["val"])


@quick
@given(st.lists(st.integers(0, 60), max_size=80), st.integers(2, 6))
def test_folds_hold_out_each_photo_once_and_never_leak_a_copy(numbers, count):
    examples = [numbered(n, diseases=("scab",) * (n % 2)) for n in [*range(6), *numbers]]
    folds = k_folds(examples, count)
    assert len(folds) == count and sum(len(fold.held_out) for fold in folds) == len(examples)
    held = [{e.image.item() for e in fold.held_out} for fold in folds]
    for fold, kept_out in zip(folds, held, strict=True):
        assert not kept_out & {e.image.item() for e in fold.train}
    diseased = [sum(n % 2 for n in kept_out) for kept_out in held]
    assert max(diseased) - min(diseased) <= 1


def test_each_site_is_left_out_in_turn():
    examples = [numbered(1, "north"), numbered(2, "south"), numbered(3, "north")]
    sizes = [(fold.name, len(fold.train), len(fold.held_out)) for fold in site_folds(examples)]
    assert sizes == [("north", 1, 2), ("south", 2, 1)]
    with pytest.raises(UsageError, match="needs two"):
        site_folds(examples[::2])
