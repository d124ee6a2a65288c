"""The kinds of value that config keys take."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from monitor.config.zones import check_timezone
from monitor.domain.times import parse_duration
from monitor.tables.names import closest, suggest


class KeyProblemError(ValueError):
    """A mistake that a section's validator finds at a key within it."""

    def __init__(self, problem: str, *location: str | int) -> None:
        super().__init__(problem)
        self.location = location


class Section(BaseModel):
    """A mapping in the config."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        hide_input_in_errors=True,
        defer_build=True,  # only the sections that are read by themselves need a validator of their own
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                remedy = "put a space after the colon" if ":" in key else suggest(key, known)
                raise KeyProblemError(f"unknown key {key.partition(':')[0]!r}: {remedy}", key)
        return {key: value for key, value in given.items() if value is not None}  # an empty key is unset


def _duration(given: object) -> int:
    return parse_duration(str(given))


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    if not str(path).isprintable():
        raise ValueError("the path holds a control character: put one with backslashes in single quotes")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser() if path.parts[:1] == ("~",) else folder / path


def _existing(path: Path) -> Path:
    try:
        if path.is_file():
            return path
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise ValueError(
            f"{path} cannot be read ({error.strerror}): check the path and its rights"
        ) from error
    match = None if path.is_dir() else closest(path.name, beside, 0.8)
    remedy = f"did you mean {match!r}?" if match else "give a file's path, relative to the config file"
    raise ValueError(f"there is no file {path}: {remedy}")


def _name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", name):
        raise ValueError(
            f"{name[:80]!r} cannot be used in topics and labels: use up to 64 letters and digits, "
            "with any spaces, dots, - or _ between them"
        )
    return name


def split_address(address: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT` or `[IPv6]:PORT`."""
    match = re.fullmatch(r"(?:([\w.-]+)|\[([0-9A-Fa-f:.]+)\]):([0-9]{1,5})", address)
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{address!r} is not HOST:PORT: write one such as 127.0.0.1:9810")
    return match[1] or match[2], int(match[3])


def _address(address: str) -> str:
    split_address(address)
    return address


def url_of(*schemes: str, port: int) -> AfterValidator:
    """Messages never repeat the URL, which may hold a password."""

    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"\s", url):
            raise ValueError(f"this is not a usable URL: write it as {schemes[0]}://HOST:{port}")
        if "@" in parts.netloc:
            raise ValueError("a URL is shown in logs and pages: take the user name and password out of it")
        return url

    return AfterValidator(check)


Duration = Annotated[
    int, BeforeValidator(_duration), WithJsonSchema({"type": "string", "examples": ["30s", "5m", "14d"]})
]
RelativePath = Annotated[Path, AfterValidator(_beside_config)]
ExistingFile = Annotated[RelativePath, AfterValidator(_existing)]
Name = Annotated[str, AfterValidator(_name)]
Timezone = Annotated[str, AfterValidator(check_timezone)]
Address = Annotated[str, AfterValidator(_address)]
