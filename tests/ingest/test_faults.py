"""The short form of `python -m tests.faults`."""

import pytest

from tests.faults.run import run


@pytest.mark.parametrize(("setup", "kinds"), [("embedded", 3), ("kafka", 10)])
def test_no_reading_is_lost_and_the_store_equals_orchard_clean(tmp_path, setup, kinds):
    outcome = run(tmp_path, setup, reading_count=6000, fault_count=10, seed=7)
    assert (outcome.readings, len(outcome.faults)) == (6000, kinds)
