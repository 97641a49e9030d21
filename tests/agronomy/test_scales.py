import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from orchard_agronomy import scales


@pytest.mark.parametrize(
    ("grade", "upper_pct"), list(enumerate((0, 3, 6, 12, 25, 50, 75, 88, 94, 97)))
)
def test_horsfall_barratt_classes_include_their_upper_bound(grade, upper_pct):
    assert scales.horsfall_barratt_grade(upper_pct) == grade
    assert scales.horsfall_barratt_grade(upper_pct + 0.01) == grade + 1


def test_only_a_wholly_diseased_leaf_has_the_top_grade():
    assert [scales.horsfall_barratt_grade(pct) for pct in (99.99, 100)] == [10, 11]


@pytest.mark.parametrize("severity_pct", [-1, 100.1, float("nan")])
def test_impossible_severity_has_no_grade(severity_pct):
    with pytest.raises(ValueError, match="between 0 and 100"):
        scales.horsfall_barratt_grade(severity_pct)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 2000), st.floats(0, 1))
def test_incidence_interval_is_wilsons(examined, share):
    affected = round(share * examined)
    expected = binomtest(affected, examined).proportion_ci(method="wilson")
    found = scales.incidence(affected, examined)
    assert (found.low_pct, found.high_pct) == pytest.approx([100 * e for e in expected], abs=1e-4)
    assert found.low_pct <= found.pct <= found.high_pct


def test_disease_index_of_del_pontes_example():
    grades = [2, 3, 1, 1, 3, 4, 5, 0, 2, 5, 2, 1]
    assert scales.disease_index(grades, top_grade=6) == pytest.approx(40.28, abs=0.005)


def test_audpc_of_agricolaes_example_in_any_order():
    assert scales.audpc([28, 14, 21], [90, 40, 80]) == 1015


def test_scales_load_without_numpy():
    check = "import sys, orchard_agronomy.scales; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
