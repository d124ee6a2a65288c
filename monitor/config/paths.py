"""Where the `json` format finds things in a message."""

from contextlib import suppress
from typing import Annotated

import jmespath
from jmespath.exceptions import JMESPathTypeError
from pydantic import AfterValidator, Field

from monitor.config.values import Section


def _check_path(path: str) -> str:
    try:
        with suppress(JMESPathTypeError):
            jmespath.search(path, {})  # an unknown function shows only when it is called
    except (ValueError, RecursionError):
        raise ValueError(
            f"{path[:80]!r} is not a JMESPath: write one such as object.flow, with double quotes around "
            "any key that holds a space or a dash"
        ) from None
    return path


JsonPath = Annotated[str, AfterValidator(_check_path)]


class Paths(Section):
    """JMESPath expressions. All but `records` start from a record, and failing that from the message."""

    records: JsonPath | None = Field(
        default=None, description="A list of samples. By default the message itself, or its items."
    )
    name: JsonPath | None = Field(default=None, description="What follows the # in a meter's address.")
    value: JsonPath = Field(default="value", description="The value, or an object of values by name.")
    time: JsonPath | None = Field(
        default=None, description="The timestamp. By default `timestamp`, or else the time of arrival."
    )
    quality: JsonPath | None = Field(default=None, description="The quality, if there is one.")
    good: tuple[str, ...] = Field(
        default=("good", "true", "ok"),
        min_length=1,
        description="The qualities that are good, such as [192].",
    )
