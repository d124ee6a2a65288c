"""The files of a new site."""

import contextlib
import json
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2

from monitor.config.values import split_address
from monitor.domain.errors import InputError
from monitor.setup.survey import Survey

CONFIG, METERS, STATE = "config.yaml", "meters.csv", "state"
_HERE = Path(__file__).parent
_SHIPPED = _HERE / "shipped" if (_HERE / "shipped").is_dir() else _HERE.parents[1]  # a wheel, or a checkout
_COPIED = {
    "config/config.schema.json": "config.schema.json",
    "config/mosquitto.conf": "mosquitto.conf",
    "config/prometheus/alertmanager.yml": "prometheus/alertmanager.yml",
    "config/prometheus/rules.yml": "prometheus/rules.yml",
    "config/grafana/dashboards": "grafana/dashboards",
    "config/grafana/provisioning": "grafana/provisioning",
    "docs/runbooks.md": "runbooks.md",
}
_USUAL_COMMAND = "/opt/mainswatch/.venv/bin/mainswatch"
_HIDDEN_FROM_UNITS = ("/home/", "/root/", "/tmp/", "/var/tmp/")


@dataclass(frozen=True, slots=True)
class Choices:
    site: str
    timezone: str
    listen: str
    step: str
    network: str | None  # the model's name beside the config


def site_files(choices: Choices, survey: Survey, meters: bytes) -> dict[str, bytes]:
    """By their paths within the folder. The config comes last, so a folder that has one is whole."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["yaml"] = as_yaml
    host, port = split_address(choices.listen)
    target = f"127.0.0.1:{port}" if host == "0.0.0.0" else f"[::1]:{port}" if host == "::" else choices.listen

    def render(name: str) -> bytes:
        template = templates.get_template(f"{name}.j2")
        return template.render(choices=choices, sources=survey.sources, target=target).encode()

    return {
        **dict(_copies()),
        **dict(_units(survey.notes)),
        "prometheus/prometheus.yml": render("prometheus.yml"),
        **survey.copies,
        METERS: meters,
        CONFIG: render(CONFIG),
    }


def as_yaml(value: object) -> str:
    """On one line. Text is bare only where every YAML reader takes it for text."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {as_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?ai)(?!(?:y|n|yes|no|on|off|true|false|null)$)(?:[a-z/][\w./-]*|\d+[smhd]\w*)", value):
        return value
    escaped = (char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08x}" for char in value)
    return f'"{"".join(escaped)}"'


def refuse_taken(folder: Path) -> None:
    for name in (CONFIG, METERS):
        if os.path.lexists(folder / name):
            raise InputError("this file exists, and init replaces none: name a new folder", folder / name)


def write_new(folder: Path, files: Mapping[str, bytes], needed: Mapping[str, bytes]) -> list[str]:
    """Returns the files that were there already, and differ. If one of those is `needed`, it refuses."""
    refuse_taken(folder)
    present = {name for name in files if os.path.lexists(folder / name)}
    kept = [name for name in files if name in present and not _holds(folder / name, files[name])]
    for name in kept:
        if name in needed:
            raise InputError("another file has this name, and init replaces none: move it", folder / name)
    written = []
    try:
        for name, content in files.items():
            if name not in present:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("xb") as file:
                    written.append(folder / name)
                    file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        problem = f"cannot be written ({error.strerror}): name a folder that you may write to"
        raise InputError(problem, Path(error.filename or folder)) from None
    return kept


def _holds(path: Path, content: bytes) -> bool:
    with contextlib.suppress(OSError):
        return path.is_file() and path.read_bytes() == content
    return False


def _copies() -> Iterator[tuple[str, bytes]]:
    for origin, name in _COPIED.items():
        root = _SHIPPED / origin
        for path in sorted(root.rglob("*.*")) if root.is_dir() else [root]:
            yield (name / path.relative_to(root)).as_posix(), path.read_bytes()


def _units(notes: list[str]) -> Iterator[tuple[str, bytes]]:
    """They start this very installation, if a unit can name it."""
    command = Path(sysconfig.get_path("scripts"), "mainswatch")
    if not command.exists() or not re.fullmatch(r"[\w ./+@-]+", str(command)):
        command = Path(_USUAL_COMMAND)
        notes.append(f"the systemd units start {command}: install it there, or correct ExecStart")
    elif str(command).startswith(_HIDDEN_FROM_UNITS):
        notes.append(f"the systemd units cannot see {command}: install it under /opt, and correct ExecStart")
    for path in sorted((_SHIPPED / "systemd").glob("*.service")):
        text = path.read_text("utf-8").replace(_USUAL_COMMAND, f'"{command}"')
        site = "/etc/mainswatch/%i" if "@" in path.name else "/etc/mainswatch"
        text = re.sub(r"(?m)^Documentation=.*", f"Documentation=file:{site}/runbooks.md", text)
        yield f"systemd/{path.name}", text.encode()
