"""Severity scales and scouting statistics. Plain Python, so that importing it costs nothing."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

TOP_GRADE = 11
_GRADE_UPPER_BOUNDS_PCT = (0, 3, 6, 12, 25, 50, 75, 88, 94, 97)
_Z_95 = 1.959964


class Incidence(NamedTuple):
    """The share of a sample that is diseased, with its 95 % interval."""

    pct: float
    low_pct: float
    high_pct: float


def horsfall_barratt_grade(severity_pct: float) -> int:
    """The class, 0 to 11, of a diseased area. Each class includes its upper bound.

    Horsfall and Barratt (1945), Phytopathology 35:655, numbered from 0 as in
    Del Ponte, R for Plant Disease Epidemiology.

    >>> horsfall_barratt_grade(7.4)
    3
    """
    if not 0 <= severity_pct <= 100:
        raise ValueError(f"A severity lies between 0 and 100 %, not at {severity_pct}.")
    return TOP_GRADE if severity_pct == 100 else bisect_left(_GRADE_UPPER_BOUNDS_PCT, severity_pct)


def incidence(affected: int, examined: int) -> Incidence:
    """Incidence with Wilson's (1927) score interval, which stays honest at zero finds."""
    if examined < 1 or not 0 <= affected <= examined:
        raise ValueError(f"{affected} affected of {examined} examined is no sample.")
    centre = (affected + _Z_95**2 / 2) / (examined + _Z_95**2)
    spread = affected * (examined - affected) / examined + _Z_95**2 / 4
    half_width = _Z_95 * math.sqrt(spread) / (examined + _Z_95**2)
    low = 0.0 if affected == 0 else centre - half_width
    high = 1.0 if affected == examined else centre + half_width
    return Incidence(100 * affected / examined, 100 * low, 100 * high)


def disease_index(grades: Sequence[int], top_grade: int = TOP_GRADE) -> float:
    """McKinney's (1923) index, 0 to 100. Give a grade for every organ, 0 for the sound ones."""
    if not grades:
        raise ValueError("A disease index needs at least one grade.")
    return 100 * sum(grades) / (len(grades) * top_grade)


def audpc(days: Sequence[float], severities_pct: Sequence[float]) -> float:
    """Area under the disease progress curve, in percent-days, by the trapezoid rule.

    The example of R's agricolae::audpc:

    >>> audpc([14, 21, 28], [40, 80, 90])
    1015.0
    """
    points = sorted(zip(days, severities_pct, strict=True))
    return math.fsum(
        (pct + next_pct) / 2 * (next_day - day)
        for (day, pct), (next_day, next_pct) in pairwise(points)
    )
