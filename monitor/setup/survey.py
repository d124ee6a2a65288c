"""What was found in a server, a broker or an export, before it becomes a site."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True)
class Signal:
    """Something that gives numbers, and so may be a meter."""

    path: tuple[str, ...]  # folders or topic levels, then its own name
    source: str = ""
    address: str = ""
    unit: str = ""
    description: str = ""
    boolean: bool = False
    column: str = ""  # its name in an export


@dataclass(frozen=True, slots=True)
class FoundSource:
    name: str
    protocol: str
    keys: dict[str, Any]  # as in the config


@dataclass(slots=True)
class Survey:
    sources: list[FoundSource] = field(default_factory=list)
    signals: list[Signal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    copies: dict[str, bytes] = field(default_factory=dict)  # files that belong beside the config


@dataclass(frozen=True, slots=True)
class Access:
    """How to get into a server or a broker."""

    username: str | None = None
    password_file: Path | None = None
    trust: Path | None = None

    def keys(self) -> dict[str, Any]:
        password = self.password_file and {"file": str(self.password_file.absolute())}
        trust = self.trust and str(self.trust.absolute())
        given = {"trust": trust, "username": self.username, "password": password}
        return {key: value for key, value in given.items() if value is not None}
