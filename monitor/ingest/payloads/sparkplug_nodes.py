"""What is known of a Sparkplug node and its devices, from their births and the numbers of their messages."""

from dataclasses import dataclass, field
from typing import Any

from monitor.ingest.payloads.sparkplug_order import Waiting
from monitor.ingest.payloads.sparkplug_wire import fits


@dataclass(slots=True)
class Device:
    """A device, or a node's own metrics."""

    meters: dict[bytes, int]
    born: bool = False
    carried: int = 0  # messages still to be checked against a birth from before an outage
    aliases: dict[int, bytes] = field(default_factory=dict)  # to names
    aliased: dict[int, int] = field(default_factory=dict)  # and to meters
    datatypes: dict[bytes | int, int] = field(default_factory=dict)  # by name, and by alias

    def forget_birth(self) -> None:
        self.born, self.carried, self.aliases, self.aliased, self.datatypes = False, 0, {}, {}, {}

    def belied_by(self, metrics: Any) -> bool:
        """Whether these use an alias that its birth did not give, or gave to another datatype."""
        return any(
            not metric.name
            and (metric.alias not in self.aliases or not fits(metric, self.datatypes[metric.alias]))
            for metric in metrics
        )

    def birth(self) -> dict[str, Any]:
        """As JSON values. Latin-1 carries any bytes through them."""
        named = {key: kind for key, kind in self.datatypes.items() if isinstance(key, bytes)}
        return {
            "aliases": [[alias, name.decode("latin-1")] for alias, name in self.aliases.items()],
            "datatypes": {name.decode("latin-1"): kind for name, kind in named.items()},
        }

    def recall(self, birth: dict[str, Any]) -> None:
        kinds = {name.encode("latin-1"): int(kind) for name, kind in birth["datatypes"].items()}
        aliases = {int(alias): name.encode("latin-1") for alias, name in birth["aliases"]}
        if kinds.keys() >= set(aliases.values()):
            self.aliases = aliases
            self.datatypes.update(kinds.items())
            self.note_birth()

    def note_birth(self) -> None:
        """Once its metrics have been read."""
        self.born = True
        for alias, name in self.aliases.items():
            self.datatypes[alias] = self.datatypes[name]
            if name in self.meters:
                self.aliased[alias] = self.meters[name]


@dataclass(slots=True)
class Node:
    commands: str  # a topic
    devices: dict[str, Device] = field(default_factory=dict)
    birth: int | None = None  # its bdSeq
    sequence: int | None = None
    away: bool = False  # we have been disconnected since its last message
    blind: bool = False  # and its death could have passed us by
    stamp: int = 0  # of that message, by the node's clock
    heard: int = 0  # and by ours
    asked: int = 0
    dead: bool = False
    waiting: Waiting = field(default_factory=Waiting)
    skipped: set[int] = field(default_factory=set)  # the numbers of its latest gap
