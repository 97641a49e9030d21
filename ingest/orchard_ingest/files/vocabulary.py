"""What a column's name means, in English, French and German and in loggers' own shorthand."""

import functools
import re
import unicodedata
from dataclasses import dataclass

from orchard_core.quantities import QUANTITIES


def _words(pattern: str) -> re.Pattern[str]:
    """Whole words. A trailing * stands for any ending."""
    return re.compile(r"\b(?:" + pattern.replace("*", r"\w*") + r")\b")


# Accented letters are matched loosely, as old Mac and DOS files arrive with them garbled.
_TEMPERATURE = (
    r"(?:air|luft|aussen|out|outdoor|soil|boden|erdboden|avg|mean)?temp(?:[ecf]|er*|avg|out|air)?"
    r"|(?:air|soil)? ?t[cf]|t[at]?|tair|airt|tmp[cf]?|tavg|tmean|tmoy|tsoil|tsol|soilt"
    r"|tre 200 [sh] 0|tso|thermometer"
)
_NAMES = {
    "leaf_wet_pct": _words(
        r"leaf ?wet*|lf ?wet*|wetness|lwm ?wet|lw[sd]?|humect*|mouillure|blatt ?n.{0,3}sse*"
        r"|blattfeucht*|(?:blatt)?benetz*|leaf moisture"
    ),
    "humidity_pct": _words(
        r"(?:rel|relative|air|out)?hum(?:id*|i|out)?|rh(?:um|avg|pct|out)?|relh|^hr|hr(?= pct)"
        r"|rf|lf(?= pct)|r [hf]|(?:rel|luft|aussen)?feucht*|hygro*|ure 200 [sh] 0|^u$"
    ),
    "rain_mm": _words(
        r"(?:daily|hourly|total)?rain*|pr.{0,3}cip*|prcp|ppt|pluie*|pluvio*|niederschl*"
        r"|regen(?:menge|rate|summe|intensit*)?|rr|rws|rre 150 [zh] 0"
    ),
    "pressure_hpa": _words(
        r"(?:air|abs|rel)?press*|pres|baro*|^bar|bp|(?:luft)?druck|qfe|qff|qnh|m?slp|pstat|pmer"
        r"|prestas 0|^pp|^p(?= (?:h ?pa|k ?pa|pa|mbar)\b)"
    ),
    "gas_ppm": _words(r"gas|gaz|co 2|mq 135|^ppm"),
    "air_temp_c": _words(_TEMPERATURE),
}
_SOIL = _words(r"soil*|tso*|sol|boden*|erdboden*|ground|depth|earth")
_NOT_A_READING = _words(
    r"flags?|qc|qn|qual*|status|code|err*|std*|sd|dev|count|samples|id|time|date|zeit|heure"
    r"|tm[xn]|trend|tendency|change|delta|diff*|forecast|prob*y|alarm|thresh*|setpoint|offset"
    r"|volts?|m ?v|k?ohms?|adc|batt*|wind*|gust|solar|index|chill|source"
)
_INDOORS = r"in|(?:temp|hum|humidity)in[cf]?|indoor|inside|innen*|int|interi*|interne|room|raum*"
_OTHER_THING = {
    "air_temp_c": _words(
        rf"{_INDOORS}|dew*|taupunkt*|ros.e|wet*|humide|feucht*|feel*|apparent|ressenti*"
        r"|gef.{1,2}hlt*|heat|water|eau|wasser*|leaf|feuill*|blatt*|panel|p|cpu|logger|board"
        r"|box|case|internal|enclosure|grass|surface|sky|globe|virtual|sum|somme|summe|days?"
        r"|(?<![12][05]0 )cm"
    ),
    "soil_temp_c": _words(r"moist*|water|sum"),
    "humidity_pct": _words(
        rf"{_INDOORS}|soil|sol|boden*|abs*|specific|deficit|leaf|feuill*|box|enclosure|internal"
        r"|hours|humidex|g per|bulb|humide|temp*"
    ),
    "pressure_hpa": _words(r"vap*|v|vp|dampf*|sat*|deficit|water|soil|temp*"),
    "rain_mm": _words(
        r"week*|woche*|month*|monat*|mois|mensuel*|24 ?h*|dur*|\w{0,13}dauer"
        r"|type|form|days|hours|snow*|ind|cover"
    ),
    "leaf_wet_pct": _words(r"temp*|dry|lwm ?dry|con|lwm ?con|in|out|up|down|w per"),
    "gas_ppm": _words(r"rs|r 0|resist*|ratio"),
}
_EXTREME = _words(r"max*|min|mini|minim*|hi|high*|lo|low*|h.{1,2}chst*|tiefst*|peak")
_MAXIMUM = _words(r"max*|hi|high*|peak")
_OUTDOORS = _words(r"air*|tair|luft*|\w{0,8}out|outdoor|outside|aussen*|ext*|ambient|2 m|200 cm")
_MEAN = _words(r"avg|average|mean|moy*|mittel*")
_SEA_LEVEL = _words(r"sea ?level|sea|m?slp?|qff|qnh|rel*|p?mer|red*|nn")
_RATE = _words(r"\w{0,5}rate|\w{0,13}intensit*|taux")
_RATE_FORMS = {
    "/h": _words(r"hourly*|(?:per|mm|in) (?:1 )?(?:h|hr|hour|std)|mmh|mmph"),
    "/min": _words(r"(?:per|mm) (?:min|minute|mn)"),
    "/s": _words(r"(?:per|mm) (?:s|sec)|s 1"),
}
_PER_DAY = _words(r"(?:per|mm) (?:d|day|j|jour|tag)")
_RUNNING = _words(
    r"accum*|acc|cum*|kumul*|daily*|today|day|jour*|tag*|year*|annual|jahr*|event|storm|counter"
)
_FILLER = _words(
    r"deg*|[cfk]|celsius|pct|percent|rel*|mm|h ?pa|pa|mbar|smp|tot|sum|de|du|l|der|value|\d+"
)

DEW_POINT = _words(r"^(?:out* )?(?:dew*|taupunkt*|point de ros*|dp|td)")
SITE_NAMES = [
    _words(r"^(?:node|sensor|device|logger) ?(?:id|name)?$"),
    _words(r"^(?:stations?|site|poste|num poste|stn) ?(?:id|name|nom|abbr|code)?$"),
    _words(r"^(?:location|standort|ort|lieu|place|block|orchard|parcelle) ?(?:id|name)?$"),
]
TIME_NAME = _words(
    r"\w{0,9}(?:time|date|datum|zeit)*|ts|when|heure|horodat*|jour|tag|day|hour|stunde|epoch"
    r"|unix*|utc|created*|recorded*|valid|dt|aaaammjj*|yyyymmdd*"
)
TIME_PARTS = {
    "year": _words(r"^(?:year|yr|yyyy|annee|an|jahr)$"),
    "month": _words(r"^(?:month|mo|mois|monat)$"),
    "day": _words(r"^(?:day|dy|dd|jour|tag)$"),
    "hour": _words(r"^(?:hour|hr|hh|hhmm|hrmn|heure|stunde|time|zeit|uhrzeit)(?: \w{3,4})?$"),
    "minute": _words(r"^(?:minutes?|min|mi)$"),
}


@dataclass(frozen=True)
class Meaning:
    quantity: str
    rank: tuple[bool, ...]  # Among columns of one quantity, the highest is taken.
    is_extreme: bool = False  # A highest or lowest value, not the reading itself.
    rate_form: str = ""  # For rain given as a rate, such as "/h".
    is_running: bool = False


def fold(name: str) -> str:
    """Lower-case ASCII words: "AirTC_Avg (°C)" gives "air tc avg deg c"."""
    name = re.sub(r"(?i)(LGR|SEN) S/N: ?[\w-]+|LBL:", " ", name[:300]).replace("ß", "ss")
    name = unicodedata.normalize("NFKD", name.replace("º", "°"))
    name = "".join(letter for letter in name if not unicodedata.combining(letter))
    for mark, word in (("°", " deg "), ("%", " pct "), ("/", " per ")):
        name = name.replace(mark, word)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", name)
    name = " ".join(re.findall(r"[a-z0-9]+", name.lower()))
    # In "Niederschlag in mm", "in" is neither inches nor indoors.
    return re.sub(r"\b(?:in|en) (?=(?:deg|grad|pct|mm|h ?pa|pa|mbar|min|[cf]|celsius)\b)", "", name)


@functools.lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning | None:
    """The quantity that a column of this name holds, if it is one of ours."""
    words = fold(name)
    for quantity, pattern in _NAMES.items():
        if not pattern.search(words):
            continue
        if quantity == "air_temp_c" and _SOIL.search(words):
            quantity = "soil_temp_c"
        if not (_NOT_A_READING.search(words) or _OTHER_THING[quantity].search(words)):
            return _ranked(quantity, name, pattern.sub("", words))
    return None


def _ranked(quantity: str, name: str, other_words: str) -> Meaning:
    words = fold(name)
    # "min" is minutes in "leaf wetness (min)" and "rain 10 min".
    extremes = _MAXIMUM if quantity in ("leaf_wet_pct", "rain_mm") else _EXTREME
    is_extreme = bool(extremes.search(re.sub(r"\b(?:5|10|15|30|60) min\b", "", words)))
    rate_form = _rate_form(words) if quantity == "rain_mm" else ""
    is_running = quantity == "rain_mm" and bool(_RUNNING.search(words))
    rank = (
        name.lower() in QUANTITIES,
        not rate_form,
        not is_running,
        is_running and "daily" in words,  # Any running total would do.
        not (quantity == "pressure_hpa" and _SEA_LEVEL.search(words)),
        quantity in ("air_temp_c", "humidity_pct") and bool(_OUTDOORS.search(words)),
        bool(_MEAN.search(words)),
        not _FILLER.sub("", other_words).strip(),
        "precip" in words,  # It includes the showers and snow that a "rain" beside it leaves out.
        not re.search(r"\b(?:f|in|inch|inches)\b", words),
    )
    return Meaning(quantity, rank, is_extreme, rate_form, is_running)


def _rate_form(words: str) -> str:
    for form, pattern in _RATE_FORMS.items():
        if pattern.search(words):
            return form
    if not _RATE.search(words):
        return ""
    return "/day" if _PER_DAY.search(words) else "/h"
