"""Which of a model's elements a tag names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from monitor.domain.meters import Quantity
from monitor.domain.state import Layout
from monitor.setup.meaning import is_hint
from monitor.tables.names import fold

_VALVES = {"prv", "psv", "pbv", "fcv", "tcv", "gpv", "pcv"}
_LINKS = {"pipe", "cv", "pump", *_VALVES}
_KINDS = {
    Quantity.PRESSURE: {"junction"},
    Quantity.HEAD: {"junction", "tank", "reservoir"},
    Quantity.LEVEL: {"tank"},
    Quantity.DEMAND: {"junction"},
    Quantity.FLOW: _LINKS,
    Quantity.VOLUME: {"junction", *_LINKS},
    Quantity.STATUS: {"pump", *_VALVES},
    Quantity.SPEED: {"pump"},
}
_MOST_PARTS = 5  # of an id


class Elements:
    def __init__(self, layout: Layout) -> None:
        self._by_name: dict[str, list[tuple[str, str]]] = defaultdict(list)
        ids, kinds = layout.nodes + layout.links, layout.node_kinds + layout.link_kinds
        for element, kind in zip(ids, kinds, strict=True):
            self._by_name[fold(element)].append((element, kind))

    def named(self, tag: str, quantities: Sequence[Quantity]) -> tuple[str, Quantity] | None:
        """The longest id among the tag's parts that suits one of the quantities, unless another ties."""
        parts = re.findall(r"[^\W_]+", tag)
        found: dict[int, set[tuple[str, Quantity]]] = defaultdict(set)
        for start in range(len(parts)):
            for end in range(start + 1, min(start + _MOST_PARTS, len(parts)) + 1):
                name, rest = fold("".join(parts[start:end])), parts[:start] + parts[end:]
                # In STATION_10_FLOW the number is the station's, whatever the model calls its pipes.
                if name.isdecimal() and (end > start + 1 or any(len(p) > 1 and not is_hint(p) for p in rest)):
                    continue
                for element, kind in self._by_name.get(name, ()):
                    for quantity in quantities:
                        if kind in _KINDS.get(quantity, ()):
                            found[len(name)].add((element, quantity))
        best = found[max(found, default=0)]
        return best.pop() if len(best) == 1 else None
