"""Checks the settings that a user gives an architecture."""

from typing import TypeVar

import msgspec

from orchard_core.errors import UsageError
from orchard_models.spec import ModelSpec

Options = TypeVar("Options", bound=msgspec.Struct)


def read_options(spec: ModelSpec, kind: type[Options]) -> Options:
    try:
        return msgspec.convert(spec.options, kind, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__)
        raise UsageError(f"{spec.arch} takes the options {known}. {error}.") from error
