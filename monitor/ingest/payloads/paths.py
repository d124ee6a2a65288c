"""Any other JSON, read by the paths that the config gives."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jmespath

from monitor.config.paths import Paths
from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import JsonDecoder, Names, find, listed
from monitor.ingest.payloads.quality import is_bad, judges
from monitor.ingest.source import Reason

Getter = Callable[[list[Any]], list[Any]]  # what a path finds in each record
_NESTS = frozenset({dict, list})


class JsonPaths(JsonDecoder):
    def __init__(self, addresses: Mapping[int, str], paths: Paths) -> None:
        super().__init__(addresses)
        self._timed, self._good = bool(paths.time), {word.lower() for word in paths.good}
        self._records, self._value = getter(paths.records or "@"), getter(paths.value)
        self._name, self._quality = _or_shared(paths.name), paths.quality and _or_shared(paths.quality)
        self._time = _or_shared(paths.time or "timestamp")

    def _read(self, body: Any, names: Names, batch: Batch) -> None:
        if (found := self._records([body])[0]) is None:
            raise LookupError
        records = listed(found)
        owners, stamps, values = self._name(records, body), self._time(records, body), self._value(records)
        faults = judged = self._faults(records, body, names)
        if self._timed and None in stamps:  # arrival would be a silent guess
            faults = [Reason.BAD_TIMESTAMP if s is None else f for s, f in zip(stamps, faults, strict=True)]
        meters = [names.get("" if owner is None else str(owner)) for owner in owners]
        batch.add_all(meters, values, stamps, faults)
        for at in (at for at, meter in enumerate(meters) if meter is None) if None in meters else ():
            if isinstance(parts := values[at], dict):
                alike = len(parts)
                own = find(names, owners[at], parts)
                batch.add_all(own, list(parts.values()), [stamps[at]] * alike, [faults[at]] * alike)
                if not _NESTS.isdisjoint(map(type, parts.values())):
                    for name, value, stamp, fault in self._nested(parts, "", stamps[at], judged[at], names):
                        if (meter := find(names, owners[at], [name])[0]) is not None:
                            batch.add(meter, value, stamp, fault)
            elif owners[at] is None:
                batch.reject(Reason.MALFORMED, f"the paths find no named value in {records[at]}")

    def _nested(
        self, parts: Any, prefix: str, stamp: Any, fault: Reason | None, names: Names
    ) -> Iterator[tuple[str, Any, Any, Reason | None]]:
        """The values deeper in, as `outer/inner`. An object may have a time and a quality of its own."""
        for key, part in parts.items() if type(parts) is dict else enumerate(parts):
            if type(part) is dict:
                (own,), (bad,) = self._time([part], part), self._faults([part], part, names)
                # The items of a list are samples of one thing if they have times, and otherwise are numbered.
                inner = prefix if type(parts) is list and own is not None else f"{prefix}{key}/"
                yield from self._nested(part, inner, stamp if own is None else own, fault or bad, names)
            elif type(part) is list:
                yield from self._nested(part, f"{prefix}{key}/", stamp, fault, names)
            elif prefix:
                yield (
                    f"{prefix}{key}",
                    part,
                    stamp,
                    Reason.BAD_TIMESTAMP if self._timed and stamp is None else fault,
                )

    def _faults(self, records: list[Any], body: Any, names: Names) -> list[Reason | None]:
        if self._quality:
            return [
                None if quality is None or str(quality).lower() in self._good else Reason.BAD_QUALITY
                for quality in self._quality(records, body)
            ]
        keys = frozenset().union(*[each for each in (body, *records) if type(each) is dict])
        # A key that a meter is named for holds a value, such as a measure of the water's quality.
        if not (by := [judge for judge in judges(keys, lone=False) if judge[0] not in names]):
            return [None] * len(records)
        return [Reason.BAD_QUALITY if is_bad(each, by) or is_bad(body, by) else None for each in records]


def _or_shared(path: str | None) -> Callable[[list[Any], Any], list[Any]]:
    """What a record lacks, it takes from the whole message."""
    if path is None:
        return lambda records, _: [None] * len(records)
    get = getter(path)

    def get_or_shared(records: list[Any], body: Any) -> list[Any]:
        found = get(records)
        if None not in found or records[0] is body:
            return found
        (shared,) = get([body])
        return [shared if own is None else own for own in found]

    return get_or_shared


def getter(path: str) -> Getter:
    """The commonest kinds of path are followed without JMESPath's interpreter, which is slow."""
    expression = jmespath.compile(path)
    if (steps := _steps(expression.parsed)) is None:
        return lambda records: [expression.search(record) for record in records]

    def get(found: list[Any]) -> list[Any]:
        for step in steps:
            if isinstance(step, str):
                found = [each.get(step) if type(each) is dict else None for each in found]
            else:
                least = step + 1 if step >= 0 else -step
                found = [each[step] if type(each) is list and len(each) >= least else None for each in found]
        return found

    return get


def _steps(node: Any) -> list[str | int] | None:
    """The keys and indices of a path that has nothing else."""
    if node["type"] in ("field", "index"):
        return [node["value"]]
    if node["type"] not in ("subexpression", "index_expression", "identity", "current"):
        return None
    parts = [_steps(child) for child in node["children"]]
    return None if None in parts else [step for part in parts for step in part or ()]
