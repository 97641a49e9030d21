"""Cleaned data is a function of the raw readings within a bounded reach, bit for bit."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_core.flags import FLAG_NAMES, Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning import (
    COMPLETE_MARGIN_S,
    LOOK_AHEAD_S,
    LOOK_BACK_S,
    Readings,
    clean_arrays,
    complete,
    settle,
)

LEVELS = np.array([15, 85, 1005, 12, 400, 1, 50])
JUMPS = np.array([5, 16, 4, 5, 150, 1, 20])
STEPS_S = ([600], [3600], [300, 310], [60, 600, 1800], [600, 3900], [0.25, 600, 600, 7200])

quick = settings(derandomize=True, max_examples=60, deadline=None)
rules = st.sampled_from(["robust", "plain"])


def troubled(seed, steps_s, days, fault_share):
    """One node's record, with overlapping faults of a few like sizes, so that they interact."""
    rng = np.random.default_rng(seed)
    time_s = 1_717_200_000 + rng.choice(steps_s, int(days * 86_400 / np.mean(steps_s))).cumsum()
    raw = LEVELS + rng.normal(0, 0.03, (len(time_s), len(LEVELS))).cumsum(axis=0) * JUMPS / 5
    kept = np.ones(len(raw), bool)
    for first in np.flatnonzero(rng.random(len(raw) * len(LEVELS)) < fault_share) % len(raw):
        hours = rng.choice([0, 0, 0.7, 2, 5, 6, 9, 30, 100]) * rng.uniform(0.8, 1.2)
        rows = slice(first, time_s.searchsorted(time_s[first] + 3600 * hours, "right"))
        column = rng.integers(len(LEVELS))
        match rng.integers(8 if hours < 10 else 5):
            case 0:
                raw[rows, column] = raw[first, column].round(rng.integers(2))
            case 5:
                raw[rows, column] = rng.choice([np.nan, 0, -60, 85, 1e9])
            case 6:
                kept[rows] = rng.random() < 0.7
            case _:
                raw[rows, column] += rng.choice([-2, -1, 1, 2]) * JUMPS[column]
    kept[0] = True
    return Readings(np.zeros(kept.sum(), np.int64), time_s[kept], raw[kept].round(rng.integers(3)))


def records(days):
    shares = st.sampled_from([0.001, 0.01, 0.05])
    return st.builds(
        troubled, st.integers(0, 2**32), st.sampled_from(STEPS_S), st.just(days), shares
    )


def between(table, start_s, end_s):
    return type(table)._make(
        part[(table.time_s >= start_s) & (table.time_s <= end_s)] for part in table
    )


def assert_same(ours, theirs):
    for name, part, other in zip(ours._fields, ours, theirs, strict=True):
        np.testing.assert_array_equal(part, other, name)


def moment(readings, share):
    return readings.time_s[int(share * (len(readings.time_s) - 1))]


@quick
@given(records(days=3), rules)
def test_a_reading_is_judged_by_its_reach_alone(readings, rule):
    whole = clean_arrays(*readings, rule)
    for time_s in (moment(readings, share) for share in np.linspace(0, 1, 8)):
        stretch = between(readings, time_s - LOOK_BACK_S, time_s + LOOK_AHEAD_S)
        assert_same(
            between(clean_arrays(*stretch, rule), time_s, time_s), between(whole, time_s, time_s)
        )


@quick
@given(records(days=12), st.floats(0, 1), rules)
def test_completing_a_stretch_takes_only_its_margin(readings, share, rule):
    cleaned = clean_arrays(*readings, rule)
    start_s = moment(readings, share)
    end_s = start_s + 12 * 3600
    stretch = between(cleaned, start_s - COMPLETE_MARGIN_S, end_s + COMPLETE_MARGIN_S)
    assert_same(*(between(complete(rows, rule), start_s, end_s) for rows in (stretch, cleaned)))


@quick
@given(st.lists(records(days=1), min_size=2, max_size=4), rules)
def test_nodes_in_one_call_do_not_touch(nodes, rule):
    nodes = [
        readings._replace(node=readings.node + number) for number, readings in enumerate(nodes)
    ]
    alone = [complete(clean_arrays(*readings, rule), rule) for readings in nodes]
    together = clean_arrays(*map(np.concatenate, zip(*nodes, strict=True)), rule)
    assert_same(complete(together, rule), map(np.concatenate, zip(*alone, strict=True)))


@quick
@given(records(days=3), rules)
def test_raw_values_stay_and_good_ones_are_used_as_they_came(readings, rule):
    before = readings.raw.copy()
    cleaned = complete(clean_arrays(*readings, rule), rule)
    np.testing.assert_array_equal(readings.raw, before)
    np.testing.assert_array_equal(cleaned.raw[~np.isnan(cleaned.raw)], before[~np.isnan(before)])
    good = cleaned.flag == Verdict.GOOD
    np.testing.assert_array_equal(cleaned.value[good], cleaned.raw[good])
    assert set(np.unique(cleaned.flag)) <= {0, *FLAG_NAMES}
    assert (np.diff(cleaned.time_s) > 0).all()


values = st.sampled_from([np.nan, 0.0, -0.0, 20.5, 21.0, 85.0, -127.0, 1000.0])
rows = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), values, values), max_size=20)


def as_arrays(rows):
    table = np.array(rows, float).reshape(-1, 4)
    raw = np.full((len(table), len(QUANTITIES)), np.nan)
    raw[:, :2] = table[:, 2:]
    return table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), raw


@quick
@given(rows, st.data())
def test_order_repeats_and_batches_make_no_difference(rows, data):
    arrivals = data.draw(st.permutations(rows + rows[::2]))
    cut = data.draw(st.integers(0, len(arrivals)))
    first, second = settle(*as_arrays(arrivals[:cut])), as_arrays(arrivals[cut:])
    in_stages = settle(*map(np.concatenate, zip(first, second, strict=True)))
    assert_same(in_stages, settle(*as_arrays(rows)))


def test_of_two_readings_with_one_time_the_possible_and_then_the_larger_wins():
    settled = settle(*as_arrays([(0, 0, 85, np.nan), (0, 0, 20.5, 60), (0, 0, 21, 655.35)]))
    assert settled.raw[:, :2].tolist() == [[21, 60]]
