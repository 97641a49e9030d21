from concurrent.futures import ThreadPoolExecutor
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_app import scouting
from orchard_app.records import Observation, Records, Sample
from orchard_core.errors import OrchardError, UsageError
from tests.app.reporting.parts import DAY, HEALTHY, HOUR, NOW, REJECTED, UNSURE, add, diseased


def test_the_same_file_is_one_record_even_when_it_comes_twice_at_once(records):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: add(records, "a.jpg", diseased(5)), range(8)))
    assert all(result == records.diagnoses() for result in results)
    assert len(results[0]) == 1


def test_a_video_gives_a_record_for_each_finding_and_keeps_its_original(records):
    found = add(records, "../row.MOV", diseased(5), HEALTHY)
    assert [record.current.status for record in found] == ["diseased", "healthy"]
    original = records.files.original(found[1].source)
    assert (original.name, original.read_text()) == ("original.mov", "../row.MOV")


def test_only_reviewed_photos_teach_and_a_disowned_mask_does_not(records):
    findings = (diseased(5), diseased(6), diseased(7), HEALTHY, diseased(8), diseased(9))
    kept, renamed, sound, missed, weed, _ = (each.id for each in add(records, "a.jpg", *findings))
    records.confirm(kept)
    records.correct(renamed, ["Gray mould"])
    records.correct(sound, [])
    assert records.correct(missed, ["rust"]).current.severity_pct is None
    records.correct(weed, [], rejected=True)
    examples = records.training_examples()
    assert [(each.diseases, bool(each.mask)) for each in examples] == [
        (("scab",), True),
        (("gray_mould",), True),
        ((), False),
        (("rust",), False),
    ]
    assert (examples[0].block, examples[0].taken_at) == ("North", NOW - DAY)
    assert records.confirm(sound).current == diseased(7)


def test_impossible_entries_are_refused(records):
    (unsure,) = add(records, "a.jpg", UNSURE)
    for refused in (
        lambda: records.confirm(unsure.id),
        lambda: records.confirm(99),
        lambda: records.correct(unsure.id, ["scab,rust"]),
        lambda: records.correct(unsure.id, ["scab"], 120),
        lambda: records.save_sample(Sample("s", "North", NOW, 0)),
        lambda: records.save_sample(Sample("s", "North", NOW, 5, affected=6)),
    ):
        with pytest.raises(UsageError):
            refused()


def test_a_newer_format_is_refused(records, tmp_path):
    with records.database.connection() as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(OrchardError, match="newer"):
        Records(tmp_path)


def test_incidence_counts_random_samples_only(records):
    random = Sample("r", "North", NOW, 51)
    picked = Sample("p", "North", NOW, 2, "picked")
    for sample in (random, picked, random):
        records.save_sample(sample)
    add(records, "r", diseased(2), diseased(10), HEALTHY, UNSURE, REJECTED, sample=random)
    add(records, "p", diseased(30, "rust"), sample=picked)
    tally = scouting.tally(records.samples(), records.observations())
    assert (tally.affected, tally.examined, tally.incidence.pct) == (2, 50, 4)
    assert tally.disease_index == pytest.approx(100 * (1 + 3) / (50 * 11))
    assert (tally.mean_severity_pct, tally.diseases) == (14, {"scab": 2, "rust": 1})


def test_finding_nothing_is_a_visit_on_the_orchards_own_day(records):
    records.save_sample(Sample("s", "North", NOW - 8 * HOUR, 100))
    add(records, "blurred", REJECTED, block="South")
    ((block, (day, tally)),) = scouting.latest_visits(records, ZoneInfo("America/Denver")).items()
    assert (block, day.day, tally.incidence.pct, tally.disease_index) == ("North", 11, 0, 0)
    assert tally.incidence.high_pct == pytest.approx(3.7, abs=0.05)


def test_photos_follow_their_sample(records):
    add(records, "a.jpg", HEALTHY, sample=Sample("s", "North", NOW, 5))
    records.save_sample(Sample("s", "South", NOW - DAY, 5))
    assert [(each.block, each.time) for each in records.diagnoses()] == [("South", NOW - DAY)]


@settings(derandomize=True, deadline=None)
@given(
    st.integers(1, 30),
    st.none() | st.floats(0, 1),
    st.lists(
        st.tuples(
            st.sampled_from(["diseased", "healthy", "unsure", "rejected"]),
            st.none() | st.floats(0, 100),
        )
    ),
)
def test_a_tally_stays_in_bounds_however_many_photos_a_sample_has(examined, share, photos):
    sample = Sample("s", "b", NOW, examined, affected=share and int(share * examined))
    tally = scouting.tally([sample], [Observation("b", 0, "s", *photo, "") for photo in photos])
    assert 0 <= tally.affected <= tally.examined
    if tally.disease_index is not None:
        assert 0 <= tally.disease_index <= tally.incidence.pct + 1e-9
