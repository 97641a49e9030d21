"""Read the chosen columns as numbers with known units."""

import numpy as np

from orchard_ingest.cleaning.arrays import Floats
from orchard_ingest.files.columns import Choice
from orchard_ingest.files.conversion import Source, in_our_unit
from orchard_ingest.files.hints import Hints
from orchard_ingest.files.numbers import Numbers, decimal_mark, parse_numbers
from orchard_ingest.files.remarks import Remarks, counted, first_of
from orchard_ingest.files.table import Table
from orchard_ingest.files.units import (
    fitting_unit,
    given_unit,
    is_fraction,
    stated_unit,
    unit_by_dew_point,
)
from orchard_ingest.files.vocabulary import DEW_POINT, fold, meaning_of

# A unit is judged with the help of those before it.
_ORDER = (
    *("pressure_hpa", "air_temp_c", "soil_temp_c", "humidity_pct"),
    *("rain_mm", "leaf_wet_pct", "gas_ppm"),
)


def read_sources(
    table: Table, choice: Choice, wall_s: Floats, hints: Hints, remarks: Remarks
) -> list[Source]:
    numbers = {q: _read_numbers(table, choice, q, remarks) for q in _ORDER if q in choice}
    numbers = {q: found for q, found in numbers.items() if np.isfinite(found.values).any()}
    names = {q: f"{table.names[choice[q]]} {found.unit}" for q, found in numbers.items()}
    given = {q: given_unit(q, text) for q, text in hints.units.items()}
    units = {q: unit for q, name in names.items() if (unit := stated_unit(q, name))}
    is_foreign = "humidity_pct" in names and "humidity_pct" not in table.names
    if is_foreign and is_fraction(numbers["humidity_pct"].values):
        units.pop("humidity_pct", None)
    units |= {q: unit for q, (unit, _) in given.items()}
    sources = []
    for quantity, found in numbers.items():
        label, meaning = table.label(choice[quantity]), meaning_of(names[quantity])
        why = ""
        if quantity not in units and quantity != "leaf_wet_pct":
            proven = _proven_unit(table, numbers) if quantity == "air_temp_c" else None
            units[quantity] = proven or fitting_unit(quantity, label, found.values, wall_s, units)
            why = ", judged from its values (--unit)"
        form = given[quantity][1] if quantity in given else ""
        source = Source(
            quantity,
            label,
            in_our_unit(quantity, found.values, units.get(quantity)),
            units.get(quantity),
            rain_form=form or (meaning.rate_form if meaning else ""),
            is_given=quantity in given,
            is_named_running=bool(meaning and meaning.is_running),
        )
        unit_text = f", in {source.unit}{source.rain_form}{why}"
        remarks.notes.append(f"{quantity} from {label}{unit_text if source.unit else ''}")
        sources.append(source)
    return sources


def _proven_unit(table: Table, numbers: dict[str, Numbers]) -> str | None:
    """The air temperature's unit, where a dew point beside it shows which it is."""
    dew_at = next((n for n, name in enumerate(table.names) if DEW_POINT.search(fold(name))), None)
    if dew_at is None or "humidity_pct" not in numbers:
        return None
    dew_point = parse_numbers(table.columns[dew_at]).values
    return unit_by_dew_point(
        numbers["air_temp_c"].values, numbers["humidity_pct"].values, dew_point
    )


def _read_numbers(table: Table, choice: Choice, quantity: str, remarks: Remarks) -> Numbers:
    cells = table.columns[choice[quantity]]
    numbers = parse_numbers(
        cells,
        thousands=_thousands_mark(table, choice, quantity),
        states=quantity == "leaf_wet_pct",
    )
    if numbers.unreadable.any():
        remarks.losses.append(
            f"left out {counted(int(numbers.unreadable.sum()), 'cell')} of "
            f"{table.label(choice[quantity])} with no clear number, first on "
            f"{first_of(numbers.unreadable, table.lines, cells)}"
        )
    return numbers


def _thousands_mark(table: Table, choice: Choice, quantity: str) -> str:
    """Only pressure and gas run to thousands; elsewhere 1,234 can only be a decimal."""
    if quantity == "gas_ppm":
        return "." if decimal_mark(table.columns[n] for n in choice.values()) == "," else ","
    if quantity != "pressure_hpa":
        return ""
    # 1,013 is never a decimal. 29,921 is one, unless the header says Pa.
    is_pa = stated_unit(quantity, table.names[choice[quantity]]) == "Pa"
    pattern = r"^\d{2,3}([.,])\d{3}$" if is_pa else r"^1([.,])[01]\d\d$"
    marks = table.columns[choice[quantity]].str.extract(pattern).drop_nulls()
    return str(marks[0]) if len(marks) else ""
