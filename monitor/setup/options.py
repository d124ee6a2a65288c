"""Command-line options that stand for config keys are checked as those keys are."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from monitor.config.mistakes import explain
from monitor.config.values import Section
from monitor.domain.errors import InputError

_Section = TypeVar("_Section", bound=Section)
_OPTIONS = {"password": "--password-file", "topics": "--topic"}


def from_options(section: type[_Section], keys: Mapping[str, Any], url_option: str = "") -> _Section:
    try:
        return section.model_validate(dict(keys))
    except ValidationError as failure:
        location, problem = explain(failure.errors()[0], section)
        option = url_option if location[0] == "url" else _OPTIONS.get(str(location[0]), f"--{location[0]}")
        raise InputError(f"{option}: {problem}") from None
