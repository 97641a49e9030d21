"""Reads diseases, organs and splits out of the names that people give labels and folders."""

import re
import unicodedata
from typing import NamedTuple

ORGAN_WORDS = {"leaf": "leaf", "leaves": "leaf", "fruit": "fruit", "fruits": "fruit"}
NOT_APPLE_NAMES = {
    **dict.fromkeys(("other_plant", "other_plants"), "other_plant"),
    **dict.fromkeys(("none", "background", "background_without_leaves"), "none"),
}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
HEALTHY_NAMES = {"healthy", "health", "normal"}
UNNAMED_LESIONS = {"lesion", "lesions", "disease", "diseased", "unknown"}
MISSING_VALUES = {"na", "n_a", "nan", "null"}  # Programs write these for an empty cell too.

_OTHER_NAMES = {
    "cedar_rust": "rust",
    "frog_eye_spot": "black_rot",
    "frogeye_spot": "black_rot",
    "alternaria_spot": "alternaria",
    "alternaria_blotch": "alternaria",
    "grey_spot": "gray_spot",
    "gray_mold": "gray_mould",
    "grey_mold": "gray_mould",
    "grey_mould": "gray_mould",
    "mildew": "powdery_mildew",
    "fruit_rot": "fruit_rot",  # Its "fruit" is part of the name.
}
# In a list set apart by spaces, these words end or begin a name of several words.
_JOINED = re.compile(
    r"\s+(?=(?:rot|spot|mildew|mou?ld|blight|leaf|eye)\b)|\b(?:apple|cedar|sooty)\s+", re.IGNORECASE
)


class Label(NamedTuple):
    organ: str  # Empty when the name does not say.
    diseases: tuple[str, ...] | None  # Empty when healthy; None when not known.


def fold(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def read_label(text: str) -> Label:
    """A folder's or a shape's name; "+" joins diseases.

    >>> read_label("Apple___Cedar_apple_rust"), read_label("Scab + Grey spot leaves")
    (Label(organ='', diseases=('rust',)), Label(organ='leaf', diseases=('gray_spot', 'scab')))
    """
    if fold(text) in NOT_APPLE_NAMES:
        return Label(NOT_APPLE_NAMES[fold(text)], ())
    organ = next((ORGAN_WORDS[word] for word in fold(text).split("_") if word in ORGAN_WORDS), "")
    names = {_disease_name(part) for part in text.split("+")} - HEALTHY_NAMES - {""}
    named = tuple(sorted(names - UNNAMED_LESIONS))
    return Label(organ, None if names and not named else named)


def read_disease_list(text: str) -> tuple[str, ...] | None:
    """An index's cell, with names set apart by spaces, commas, semicolons or "+"."""
    if "?" in text and not fold(text):
        return None
    if fold(text) in MISSING_VALUES:
        raise ValueError(f"diseases is {text!r}. Write healthy, or ? if it is not known.")
    joined = _JOINED.sub(lambda found: found[0].strip() + "_", text)
    return read_label(re.sub(r"[\s,;|]+", "+", joined)).diseases


def _disease_name(text: str) -> str:
    words = [word for word in fold(text).split("_") if word not in ("apple", "apples")]
    bare = "_".join(word for word in words if word not in ORGAN_WORDS)
    return _OTHER_NAMES.get("_".join(words)) or _OTHER_NAMES.get(bare, bare)
