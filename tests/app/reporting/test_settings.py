import re
from datetime import date

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_app.cli import main
from orchard_app.settings import Block, Schedule, Settings, load_settings
from orchard_core.errors import UsageError
from tests.app.reporting.parts import settings_in

NORTH = '[[blocks]]\nname = "North"\n'
DAILY = 'timezone = "UTC"\n[[schedules]]\nname = "daily"\n'


def test_an_empty_folder_has_the_defaults_and_guesses_no_zone(tmp_path):
    found = load_settings(tmp_path)
    assert (found, found.stated_zone) == (Settings(), None)


def test_init_writes_settings_that_load_with_every_example_switched_on(tmp_path):
    arguments = ["init", "--dir", str(tmp_path), "--tz", "Asia/Tokyo"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert load_settings(tmp_path).zone.key == "Asia/Tokyo"
    text = re.sub(r"(?m)^# (\[|\w+ = )", r"\1", (tmp_path / "orchard.toml").read_text())
    found = settings_in(tmp_path, text)
    assert [block.name for block in found.blocks] == ["North", "Riverside"]
    assert [each.cron_expression for each in found.schedules] == ["0 6 * * mon", "30 5 * 4-6 *"]
    assert CliRunner().invoke(main, arguments).exit_code == 2
    assert load_settings(tmp_path) == found


def test_init_says_when_the_zone_is_a_guess(tmp_path):
    for options, is_guess in (([], True), (["--tz", "UTC"], False)):
        result = CliRunner().invoke(main, ["init", "--dir", f"{tmp_path}/{is_guess}", *options])
        assert ("this computer's" in result.stderr) == is_guess


def test_a_file_saved_by_notepad_loads(tmp_path):
    text = '[[blocks]]\r\nname = "Côte"\r\nstages.green_tip = "2025-03-28"\r\n'
    (tmp_path / "orchard.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_settings(tmp_path).blocks == (
        Block("Côte", stages={"green_tip": date(2025, 3, 28)}),
    )
    (tmp_path / "orchard.toml").write_bytes(text.encode("cp1252"))
    with pytest.raises(UsageError, match="Save it again as UTF-8"):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ('timezon = "UTC"', "timezon", "Did you mean timezone?"),
        ('timezone = "Zurich"', "timezone", "Europe/Zurich"),
        ("timezone = Europe/Zurich", "timezone", "straight quotes"),
        ("version = 2", "version", "Upgrade"),
        ('[blocks]\nname = "North"', "blocks", "[[blocks]]"),
        ('[[blocks]]\ncultivar = "Gala"', "[[blocks]] 1: name", "Add name ="),
        (NORTH + 'timezone = "UTC"', "timezone", "top of the file"),
        (NORTH + 'nodes = "a"', "'North': nodes", '["one", "two"]'),
        (NORTH + "centre = [146.4, 6.2]", "centre", "[latitude, longitude]"),
        (NORTH + "centre = [46,4, 6,2]", "centre", "[46.401, 6.232]"),
        (NORTH + "outline = [[1, 2], [2, 3]]", "outline", "three corners"),
        (NORTH + "stages.bloom = 2025-04-01", "stages", "first_bloom"),
        (NORTH + 'stages.green_tip = "03/04/2025"', "stages", "2025-03-28"),
        (NORTH + "stages = {green_tip=2025-04-01, petal_fall=2024-05-01}", "petal_fall", "last"),
        (NORTH + 'blight_history = "yes"', "blight_history", '"none" or "nearby"'),
        (NORTH * 2, "name", "Give each its own"),
        (DAILY, "'daily'", "every ="),
        (DAILY + 'every = "daily"', "every", '"day" or "week"'),
        (DAILY + 'every = "day"\nat = "6am"', "at", '"06:30"'),
        (DAILY + 'every = "day"\non = "friday"', "on", 'every = "week"'),
        (DAILY + 'cron = "0 6 31 2 *"', "cron", "0 6 * *"),
        (DAILY + 'every = "day"\nto = ["ann"]', "to", "[[recipients]]"),
        ('[[schedules]]\nname = "d"\nevery = "day"', "timezone", "Add timezone"),
        ("[alerts]\nseverity_pct = 150", "[alerts] severity_pct", "percentage"),
        ('[servers]\ninflux = "http://me:hunter2@db:8086"', "influx", "environment"),
        ("[[recipients]]\nurl = mailto://me:hunter2@x", "url", "straight quotes"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(tmp_path, text, key, fix):
    with pytest.raises(UsageError) as caught:
        settings_in(tmp_path, text)
    message = str(caught.value)
    assert key in message and fix in message
    assert "\n" not in message and "hunter2" not in message


VALUES = st.recursive(
    st.sampled_from(
        ['""', '"a"', '"day"', "1", "-1.5", "nan", "true", "2025-01-01", "{}", "{a=1}"]
    ),
    lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]"),
    max_leaves=6,
)
KEYS = [
    *(("", key) for key in Settings.__struct_fields__),
    *((NORTH, key) for key in Block.__struct_fields__),
    *((DAILY, key) for key in Schedule.__struct_fields__),
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(KEYS), VALUES)
def test_any_value_loads_or_gets_a_plain_message(tmp_path_factory, place, value):
    opening, key = place
    try:
        found = settings_in(tmp_path_factory.getbasetemp(), f"{opening}{key} = {value}\n")
    except UsageError as error:
        assert "orchard.toml" in str(error) and "\n" not in str(error)
    else:
        assert found.zone


def test_flags_override_addresses_and_stray_nodes_become_blocks(tmp_path):
    found = settings_in(
        tmp_path, f'servers = {{mqtt = "mqtt://a", kafka = "k:1"}}\n{NORTH}nodes = ["n"]'
    )
    servers = found.overridden(mqtt="mqtt://b", kafka=None).servers
    assert (servers.mqtt, servers.kafka) == ("mqtt://b", "k:1")
    assert [block.nodes for block in found.all_blocks(["x", "n"])] == [("n",), ("x",)]
