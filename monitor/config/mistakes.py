"""The schema's complaints, in an operator's words."""

import re
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from monitor.config.document import Document, Location
from monitor.config.values import KeyProblemError
from monitor.domain.errors import ConfigError
from monitor.tables.names import suggest

_SHAPES = {
    "model_type": "this takes `key: value` lines: check the indentation and the space after each colon",
    "tuple_type": "this takes a list: put it in [brackets], or start each item with a dash",
    "too_short": "the list is empty: give at least one item",
    "string_type": "this takes one value: write it after the colon, in quotes if it holds brackets",
    "path_type": "this takes one path: write it after the colon",
}


def first_mistake(failure: ValidationError, schema: type[BaseModel], document: Document) -> ConfigError:
    mistakes = [
        explain(error, schema) for error in failure.errors() if error["type"] != "default_factory_not_called"
    ]
    location, problem = min(mistakes, key=lambda mistake: document.line(mistake[0]))
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    name = name.partition(":")[0]  # what follows may be a secret that lacks its space
    return document.error(f"{name}: {problem}" if name else problem, *location)


def explain(error: ErrorDetails, schema: type[BaseModel]) -> tuple[Location, str]:
    location, kind, context = error["loc"], error["type"], error.get("ctx", {})
    if kind == "value_error":
        cause = context["error"]
        return location + (cause.location if isinstance(cause, KeyProblemError) else ()), str(cause)
    if kind == "missing":
        return location, f"this key is missing: add it. {_description(schema, location)}".strip()
    if kind in ("literal_error", "enum"):
        given = str(error["input"])[:80]
        choices = re.findall(r"'([^']*)'", context["expected"])
        return location, f"{given!r} is not a choice here: {suggest(given, choices)}"
    return location, _SHAPES.get(kind, error["msg"])


def _description(annotation: object, location: Location) -> str:
    keys = [part for part in location if isinstance(part, str)]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        field = annotation.model_fields.get(keys[0])
        if field is None:
            return ""
        return _description(field.annotation, tuple(keys[1:])) if keys[1:] else field.description or ""
    return "".join(_description(inner, location) for inner in get_args(annotation))
