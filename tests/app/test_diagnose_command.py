"""What `orchard diagnose` prints for people."""

from click.testing import CliRunner

from orchard_app.cli import main
from orchard_fusion.drawn import draw_leaf, save_drawn
from tests.app.reporting.parts import NOW


def test_a_list_ends_with_its_counts_and_speaks_of_the_weather_once(tmp_path):
    for seed in range(2):
        save_drawn(tmp_path / f"{seed}.jpg", draw_leaf("healthy", 1)[0], NOW)
    (tmp_path / "notes.jpg").write_text("Row 7 looks bad.")
    result = CliRunner().invoke(main, ["diagnose", str(tmp_path)])
    assert (result.exit_code, result.output.count("alone")) == (1, 1)
    assert "3 files: 2 healthy, 1 error." in result.stderr
    assert "alone" in CliRunner().invoke(main, ["diagnose", str(tmp_path / "0.jpg")]).stdout
