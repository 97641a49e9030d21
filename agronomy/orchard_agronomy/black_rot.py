"""Black rot and frog-eye leaf spot (Botryosphaeria obtusa): the wet hours that infect.

Arauz and Sutton (1989), Phytopathology 79:440. Outside the 8 to 32 °C that they tested,
the hours are inf.
"""

import numpy as np

from orchard_agronomy.weather import Floats


def light_leaf_wet_hours(mean_temp_c: Floats) -> Floats:
    return _fitted_hours(mean_temp_c, 0, 0, 3527.7)


def severe_leaf_wet_hours(mean_temp_c: Floats) -> Floats:
    return _fitted_hours(mean_temp_c, 116, -5380.7, 70257.5)


def fruit_wet_hours(mean_temp_c: Floats) -> Floats:
    """The abstract prints the last exponent as +2; only -2 gives its 9 h at 20 to 24 °C."""
    return _fitted_hours(mean_temp_c, 14.8, -265.2, 2988.4)


def _fitted_hours(temp_c: Floats, constant: float, per_c: float, per_c2: float) -> Floats:
    tested_c = np.clip(temp_c, 8, 32)
    return np.where(tested_c == temp_c, constant + per_c / tested_c + per_c2 / tested_c**2, np.inf)
