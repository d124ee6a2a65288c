"""The config's JSON Schema, for editors. `python -m monitor.config.json_schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from monitor.config.schema import Config


class _AsTyped(GenerateJsonSchema):
    """We take values as typed, but an editor reads `192` as a number, and an empty key as null."""

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": ["string", "number", "boolean"]}

    def literal_schema(self, schema: Any) -> dict[str, Any]:
        choices = schema["expected"]
        return {"enum": [*choices, *(int(choice) for choice in choices if choice.isdecimal())]}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        found = super().default_schema(schema)
        default = {"default": found.pop("default")} if "default" in found else {}
        return (found if "anyOf" in found else {"anyOf": [found, {"type": "null"}]}) | default

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> str:
    schema = Config.model_json_schema(schema_generator=_AsTyped)
    return json.dumps({"$schema": _AsTyped.schema_dialect, **schema}, indent=2) + "\n"


if __name__ == "__main__":
    print(json_schema(), end="")
