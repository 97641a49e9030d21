"""Files as spreadsheets, editors and power cuts leave them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_core.errors import InputError
from orchard_ingest.files import grid
from orchard_ingest.files.reader import read_weather

HEADER = "time,temp (C),remark,humidity\n"
ROWS = [f"2024-05-28T10:{minute}0Z,1{minute}.5,,8{minute}\n" for minute in range(6)]
CLEAN = HEADER + "".join(ROWS)


def with_line(line):
    return HEADER + "".join([*ROWS[:3], line, *ROWS[3:]])


@pytest.mark.parametrize(
    "text",
    [
        "sep=,\nHill station, north\n# Exported: 2024-06-01\nStart,2024-05-28 10:00\n\n" + CLEAN,
        HEADER + ",°C,,%\n" + "".join(ROWS),
        CLEAN + ",,,\nTotal,78,,495\nExported 2024-06-01\n",
        CLEAN + CLEAN,
        CLEAN.replace(",,", ',"windy;\n""gusts"", 5",'),
        CLEAN.replace(",,", ',5" of snow,'),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " | "),
        with_line("\0" * 4),
        with_line('"2024-05-2\n').replace('"2024-05-2', '"logger reset'),
    ],
)
def test_same_as_the_clean_file(read, text):
    weather = read(text)
    assert weather.only_node().equals(read(CLEAN).only_node())
    assert not weather.losses


@pytest.mark.parametrize(
    "line",
    [
        '"2024-05-28T1\n',
        "2024-05-28T25:61Z,12,,80\n",
        ",12,,80\n",
        "2024-05-28T10:25Z,12,5,,80\n",
        "2024-05-28T10:25Z,about 12,,\n",
        "2024-05-28T10:25Z,54 F,,\n",
    ],
)
def test_a_bad_line_is_named_and_the_rest_is_read(read, line):
    weather = read(with_line(line))
    assert weather.only_node().equals(read(CLEAN).only_node())
    assert ["line 5" in loss for loss in weather.losses] == [True]


@pytest.mark.parametrize("mark", ["NA", "NaN", "---", "#DIV/0!", "inf", "--.-", "null"])
def test_marks_for_no_value(read, mark):
    weather = read(CLEAN.replace("12.5", mark))
    assert list(weather.only_node().count()) == [5, 6]
    assert not weather.losses


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no row of column names with readings"),
        ("".join(ROWS), "no row of column names"),
        ("temp,rh\n12,80\n", "--column time="),
        (CLEAN.replace(".5", ",5"), "line 2 has more values"),
        (CLEAN + "time,humidity,remark,temp (C)\n" + ROWS[0], "line 8 starts a table"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither a text table nor a workbook"),
        (b"PK\x03\x04cut off", "not a readable workbook"),
        ("a," * 2000 + "\n1,2\n", "1,000 columns"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"station\.csv: .*{message}"):
        read(content)


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(grid, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger than"):
        read(CLEAN)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_weather(tmp_path / "gone.csv")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    tenths=st.lists(st.integers(-300, 450), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.permutations(range(4)),
    remark=st.text(' ,;|"é1a\t', max_size=8),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_dialect_gives_the_same_numbers(
    tmp_path_factory, tenths, separator, mark, quoting, order, remark, encoding
):
    rows = [["Zeit", "Temperatur (°C)", "Luftdruck", "Notiz"]] + [
        [f"2024-05-28T1{n}:00Z", f"{value / 10}".replace(".", mark), f"1013{mark}25", remark]
        for n, value in enumerate(tenths)
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([row[column] for column in order] for row in rows)
    path = tmp_path_factory.mktemp("dialect") / "station.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    frame = read_weather(path).only_node()
    assert list(frame["air_temp_c"]) == [value / 10 for value in tenths]
    assert set(frame["pressure_hpa"]) == {1013.25}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 30), st.text(',;"\n :-019Té\0', max_size=5)),
        max_size=4,
    )
)
def test_damage_gives_readings_or_a_one_line_error(tmp_path_factory, edits):
    text = CLEAN
    for at, length, inserted in edits:
        text = text[:at] + inserted + text[at + length :]
    path = tmp_path_factory.mktemp("damage") / "station.csv"
    path.write_text(text, encoding="utf-8")
    try:
        frame = read_weather(path).only_node()
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert frame.index.is_monotonic_increasing and frame.index.is_unique


def test_the_most_columns_allowed_are_read(read):
    names = "".join(f",x{number}" for number in range(998))
    weather = read(f"time,air_temp_c{names}\n2025-04-30 14:10,12.5{',1' * 998}\n")
    assert weather.only_node()["air_temp_c"].tolist() == [12.5]
