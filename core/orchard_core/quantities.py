"""The measured quantities, under the names used on the wire, in the store and in files."""

from typing import NamedTuple


class Quantity(NamedTuple):
    label: str
    unit: str


QUANTITIES = {
    "air_temp_c": Quantity("Air temperature", "°C"),
    "humidity_pct": Quantity("Humidity", "%"),
    "pressure_hpa": Quantity("Pressure", "hPa"),
    "soil_temp_c": Quantity("Soil temperature", "°C"),
    "gas_ppm": Quantity("Gas", "ppm"),
    "rain_mm": Quantity("Rain", "mm"),  # Fallen since the previous reading.
    "leaf_wet_pct": Quantity("Leaf wetness", "%"),  # Share of the interval that the leaf was wet.
}
