"""What cleaning says of a reading: one byte, a `Verdict` plus a `Fill`. Stores keep the number."""

from enum import IntEnum


class Verdict(IntEnum):
    """Whether the raw value is used, and if not, why."""

    MISSING = 0
    GOOD = 1
    SENTINEL = 2  # A value that broken sensors send.
    OUT_OF_RANGE = 3
    SPIKE = 4  # One reading.
    BURST = 5  # A few readings.
    OFFSET = 6  # A jump that returns hours later.
    STUCK = 7
    OUTLIER = 8  # By the plain 3σ rule.
    ERRATIC = 9  # Among wild steps.


VERDICT_BITS = 15


class Fill(IntEnum):
    """Where the value that replaces it came from."""

    INTERPOLATED = 16
    DAILY_CYCLE = 32


# For example good, stuck, spike+interpolated, and interpolated where nothing came.
# 0 has no name: nothing came, nothing was filled in, and nothing is printed.
FLAG_NAMES = {
    **{verdict.value: verdict.name.lower() for verdict in Verdict if verdict},
    **{fill.value: fill.name.lower() for fill in Fill},
    **{
        verdict | fill: f"{verdict.name}+{fill.name}".lower()
        for verdict in Verdict
        for fill in Fill
        if verdict > Verdict.GOOD
    },
}
