"""The ledger as the judge and the estimate use it: by instants and places, and with its leaks taken off."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from zoneinfo import ZoneInfo

import numpy as np

from monitor.diagnosis.source import Booked, Claim, Observation
from monitor.diagnosis.tuning import LEAST_ROWS, MISFIT, WOBBLE
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.saved import Saved, moved, nest, part, places
from monitor.domain.times import DAY, MINUTE, to_datetime, to_instant
from monitor.network.calibration.known import Reference, lost
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.situation import Situation
from monitor.network.ledger.days import Day, Surveyor
from monitor.network.ledger.entries import Entry
from monitor.network.ledger.ledger import Ledger
from monitor.network.plant import Plant
from monitor.network.residuals.places import Places

_EPOCH = datetime(1970, 1, 1)
_SHORTEST_ROW = 5 * MINUTE  # closer ones add little to a day's mean
_KEPT, _MOST_ROWS = 4 * DAY, 4096  # of effects, which is longer than any source keeps its rows
_ALIKE, _LOOSELY_ALIKE = 0.7, 0.35  # squared cosines
_FADING = 0.9  # in a day, as the sources learn what was taken off amiss
_AT_ONCE, _MISSED, _UNSURE = 1.5, 3, 7  # days
_SWING = 0.05  # of a district's demand, from day to day
_NAMED = 0.95  # of the chances, that a leak's area holds


class NetworkBooks:
    """The judge's sources look only a day or two back. So from then on, a leak is taken off their readings.

    What is taken off is the leaks' effect in the judge's reference, and an `offset` that keeps that from
    jumping whenever the ledger thinks again.
    """

    def __init__(self, plant: Plant, where: Places, zone: ZoneInfo) -> None:
        self._plant, self._where, self._zone = plant, where, zone
        self._surveyor = Surveyor(plant)
        self._ledger, self._frame = Ledger(self._surveyor), self._surveyor.frame
        self._day, self._last = Day(0), 0  # that is being gathered, and its latest row's time
        self._closed: tuple[Day, Mapping[int, bool], Reference] | None = None
        self._taken: dict[str, tuple[int, float]] = {}  # each leak's node and flow, as it is taken off
        self._offset = np.zeros(len(plant.metering.gauges))
        self._changed = np.zeros(len(self._offset))  # the sum of squares of its changes, which fades
        self._times, self._effects = np.empty(0, np.int64), np.empty((0, len(self._offset)))
        self._held: set[str] = set()  # entries that are still the judge's causes

    @property
    def is_due(self) -> bool:
        return self._closed is not None

    @property
    def leaks(self) -> list[Booked]:
        return [self._booked(each) for each in self._sure()]

    @property
    def is_ready(self) -> bool:
        latest = max((each.number for each in self._ledger.days), default=0)
        return self._ledger.is_ready and self._day.number - latest <= _MISSED

    @property
    def doubt(self) -> Floats:
        doubt: Floats = MISFIT * np.sqrt(self._changed) * self._plant.metering.scale
        return doubt

    @property
    def taken(self) -> dict[int, float]:
        """The flow at each node that is taken off the judge's readings, and is in the estimate."""
        return summed(list(self._taken.values()))

    def add(self, now: Situation, fit: Fit, statuses: Mapping[int, bool], reference: Reference) -> None:
        number = int(self._days(now.time))
        if number < self._day.number:
            self._rewind(number)
        elif number > self._day.number:
            self._closed = (self._day, statuses, reference) if self._day.is_whole else None
            self._day = Day(number)
        if not 0 <= now.time - self._last < _SHORTEST_ROW:
            self._day.add(self._surveyor.row(now, fit, now.time - self._last))
            self._last = now.time

    def note(self, time: int, effect: Floats | float, spared: Bools) -> None:
        """What the `taken` leaks do to a row's gauges. Nothing is taken off those that are `spared`."""
        if self._taken or self._offset.any():
            kept = (self._times > time - _KEPT) & (self._times < time)
            kept[:-_MOST_ROWS] = False
            added = np.where(spared, 0.0, np.nan_to_num(effect) + self._offset) * self._plant.metering.scale
            self._times, self._effects = (
                np.r_[self._times[kept], time],
                np.vstack([self._effects[kept], added]),
            )

    def effect(self, time: Ints) -> Floats | None:
        if not len(self._times):
            return None
        at = np.searchsorted(self._times, time, side="right") - 1
        effects: Floats = self._effects[at] * (at >= 0)[:, None]
        return effects

    def review(self, claims: Sequence[Claim]) -> dict[str, str]:
        assert self._closed
        (day, statuses, _), ledger = self._closed, self._ledger
        if not ledger.take(day, statuses):
            self._closed = None
            return {}
        ripe = [each for each in claims if each.end is None and self._days(each.onset) < day.number]
        ripe = ripe if ledger.is_ready else []
        entries = {each.name: self._entered(each, day.number) for each in claims if each.size > 0}
        held = (entries.get(each.name) for each in claims if each.end is None and each not in ripe)
        self._held = {entry.name for entry in held if entry and (not entry.sure or entry.name in self._held)}
        for entry in ledger.entries:
            if not (entry.sure or entry.end or entry in entries.values()):
                entry.measured = entry.claimed = 0.0  # the judge has thought better of it
        with suppress(np.linalg.LinAlgError):  # the entries stand, and tomorrow has its own try
            ledger.review()
        heirs = {}
        for claim in ripe:
            own = entries.get(claim.name)
            heir = next((each for each in ledger.entries if own and each.name == own.name), None)
            if heir and ledger.is_a_leak(heir):
                heir.sure |= claim.known
                if heir.sure or day.number - heir.found >= _UNSURE:
                    heirs[claim.name] = heir.name
            elif claim.size < 0 or (own and ledger.can_deny(self._days(claim.onset))):
                heirs[claim.name] = ""
        return heirs

    def settle(self, level: Observation, released: Floats) -> None:
        if not self._closed:
            return
        (day, _, reference), before, self._closed = self._closed, self._taken, None
        nodes, leak = self._frame.columns, self._frame.leak
        self._taken = {
            each.name: (int(nodes[each.column]), each.size * leak)
            for each in self._sure()
            if each.size > 0 and not each.over
        }
        self._changed = self._changed * _FADING
        moved = released**2
        for each in self._sure():
            if each.over and (each.end or 0) > day.number - 1:  # what was taken off amiss goes with it
                at = np.searchsorted(self._where.nodes, nodes[each.column])
                moved += (each.size * leak * level.signatures[at]) ** 2
        if not (before or self._taken or moved.any()):
            return
        change, scale = np.zeros(len(released)), self._plant.metering.scale
        with suppress(EpanetError):
            was, now = (
                self._surveyor.effect(
                    day, summed([*lost(reference.defects).items(), *each.values()]), reference
                )
                for each in (before, self._taken)
            )
            change = np.nan_to_num(now - was)
            self._offset, self._changed = self._offset - change, self._changed + change**2
        # Only what the leaks could have done is taken off, and not a day's weather or a meter's drift.
        leaking = [node for node, _ in (before | self._taken).values()]
        signatures = leak * level.signatures[np.searchsorted(self._where.nodes, leaking)]
        amiss = signatures.T @ signatures + np.diag((change * scale) ** 2 + moved)
        seen = np.isfinite(level.residual)
        pull = np.linalg.solve(
            (amiss + level.covariance)[np.ix_(seen, seen)], (level.residual - released)[seen]
        )
        self._offset = self._offset + (released + amiss[:, seen] @ pull) / scale

    def alike(self, claim: Claim, loosely: bool = False) -> list[Booked]:
        began = self._days(claim.onset)
        leaks = [each for each in self._sure() if (each.end or np.inf) > began - _AT_ONCE]
        return [
            self._booked(each) for each in self._alike(claim, leaks, _LOOSELY_ALIKE if loosely else _ALIKE)
        ]

    def repair(self, name: str, onset: int, signature: Callable[[Ints], Floats]) -> None:
        (entry,) = (each for each in self._ledger.entries if each.name == name)
        entry.end, entry.over, later = self._days(onset), True, self._times >= onset
        if name in self._taken:
            effects = self._taken.pop(name)[1] * signature(self._times[later])
            self._effects[later] -= effects * (self._effects[later] != 0)
            self._changed = self._changed + (effects[-1:].sum(axis=0) / self._plant.metering.scale) ** 2

    def save(self) -> Saved:
        model, scale = self._plant.model, self._frame.leak
        facts = {
            "taken": [[name, model.nodes[node], flow] for name, (node, flow) in self._taken.items()],
            "leaks": [
                [each.name, each.place, each.onset, each.size / scale] for each in self.leaks if not each.end
            ],
            "held": sorted(self._held),
            "last": self._last,
        }
        arrays = {
            "offset": self._offset,
            "changed": self._changed,
            "times": self._times,
            "effects": self._effects,
        }
        arrays |= {"levels": self._surveyor.levels, "gauges": np.array(self._plant.metering.keys, dtype=str)}
        arrays |= {"facts": np.array(json.dumps(facts, default=np.generic.item))}
        return arrays | nest("day", self._day.save()) | nest("ledger", self._ledger.save())

    def restore(self, saved: Saved, same_model: bool) -> None:
        """Into fresh books. With another model or other gauges, only the open leaks carry over."""
        facts, keys, nodes = (
            json.loads(str(saved["facts"])),
            self._plant.metering.keys,
            self._plant.model.nodes,
        )
        gauges, junctions = (
            places(keys, saved["gauges"].tolist()),
            {nodes[at]: at for at in self._where.nodes},
        )
        self._times = saved["times"]
        self._offset, self._changed, self._effects = (
            moved(saved[name], gauges, 0.0) for name in ("offset", "changed", "effects")
        )
        self._taken = {
            name: (int(junctions[node]), flow) for name, node, flow in facts["taken"] if node in junctions
        }
        if same_model and keys == saved["gauges"].tolist():
            self._held, self._last, self._surveyor.levels = set(facts["held"]), facts["last"], saved["levels"]
            self._day = Day.restore(part(saved, "day"))
            self._ledger.restore(part(saved, "ledger"))
            return
        for name, place, onset, size in facts["leaks"]:
            if (node := junctions.get(place.removeprefix("node "))) is not None:
                column = int(np.abs(self._frame.nodes - node).argmin())
                entry = Entry.known(name, column, self._days(onset), int(self._days(onset)))
                entry.claim(size, sudden=True)
                entry.sure = True
                self._ledger.entries.append(entry)

    def _rewind(self, day: int) -> None:
        self._ledger.rewind(day)
        self._day, self._closed, kept = Day(day), None, {each.name for each in self._ledger.entries}
        self._taken = {name: each for name, each in self._taken.items() if name in kept}
        self._offset = self._offset * bool(self._taken)
        self._times, self._effects = self._times[:0], self._effects[:0]

    def _sure(self) -> list[Entry]:
        leaks = filter(self._ledger.is_a_leak, self._ledger.entries)
        return [each for each in leaks if each.sure and each.name not in self._held]

    def _entered(self, claim: Claim, today: int) -> Entry | None:
        """The judge's leak as an entry. The ledger may have seen it first, or seen what it is part of."""
        ledger, onset = self._ledger, self._days(claim.onset)
        if onset >= today + 1:
            return None
        entry = next((each for each in ledger.entries if each.name == claim.name), None)
        if entry and claim.end is None and not ledger.is_a_leak(entry):
            entry.name, entry.claimed, entry = f"{entry.name} {today}", 0.0, None
        if entry is None:
            at_once = [each for each in self._open() if abs(each.onset - onset) <= _AT_ONCE]
            alike = (each for each in self._alike(claim, self._open()) if not (claim.known and each.sure))
            if other := next(chain(self._alike(claim, at_once, _LOOSELY_ALIKE), alike), None):
                return other
            column = int(self._likeness(claim).argmax())
            ledger.entries.append(entry := Entry.known(claim.name, column, onset, today))
        if not entry.sure and entry.end is None:
            entry.onset, entry.end = onset, claim.end and self._days(claim.end)
            entry.over = claim.end is not None
            entry.claim(claim.size / self._frame.leak, claim.sudden)
            entry.measured *= claim.end is None  # its last size says little of a draw that came and went
        return entry

    def _open(self) -> list[Entry]:
        return [each for each in self._ledger.entries if self._ledger.is_a_leak(each) and not each.over]

    def _alike(self, claim: Claim, leaks: Sequence[Entry], least: float = _ALIKE) -> list[Entry]:
        """Those that look as this cause does, the most alike first."""
        likeness = self._likeness(claim, leaks) if leaks and self._ledger.days else np.empty(0)
        return [leaks[at] for at in np.argsort(-likeness, kind="stable") if likeness[at] > least]

    def _likeness(self, claim: Claim, entries: Sequence[Entry] | None = None) -> Floats:
        """The squared cosine of its signature with each entry's, or else with each of the frame's nodes'."""
        frame, (period, variance) = self._frame, self._ledger.latest()
        node = self._plant.model.nodes.index(claim.place.removeprefix("node "))
        own = period.slopes[:, np.abs(frame.nodes - node).argmin()].copy()
        if node not in frame.nodes:
            own[: len(frame.gauges)] = (claim.signature / self._plant.metering.scale)[
                frame.gauges
            ] * frame.leak
        covariance = np.diag(variance + (MISFIT * own) ** 2) + _SWING**2 * period.swings @ period.swings.T
        columns = np.arange(len(frame.nodes)) if entries is None else [each.column for each in entries]
        white = np.linalg.solve(
            np.linalg.cholesky(covariance), np.column_stack([own, period.slopes[:, columns]])
        )
        lengths = (white**2).sum(axis=0).clip(1e-30)
        likeness: Floats = (white[:, 0] @ white[:, 1:]).clip(0) ** 2 / lengths[0] / lengths[1:]
        return likeness

    def _booked(self, entry: Entry) -> Booked:
        frame, metering, where = self._frame, self._plant.metering, self._where
        rivals, chances = np.array(entry.places), np.array(entry.votes) / sum(entry.votes)
        at = np.searchsorted(where.nodes, frame.columns[rivals])
        odds, alike = (
            np.full(len(where.candidates.places), -1e3),
            np.zeros(len(where.candidates.places), bool),
        )
        odds[at], alike[at] = np.log(chances.clip(1e-300)), chances.cumsum() - chances < _NAMED
        odds[at[0]] = 1.0
        meters: list[int] = []
        if self._ledger.days:
            period, variance = self._ledger.latest()
            own = period.slopes[: len(frame.gauges), entry.column]
            order = np.argsort(-np.abs(own) / np.sqrt(variance[: len(own)]), kind="stable")
            inlets = order[
                metering.of_flow[frame.gauges[order]] & (np.abs(own[order]) > 2 * WOBBLE * frame.leak)
            ]
            meters = metering.column[
                frame.gauges[list(dict.fromkeys([*inlets, *order[:LEAST_ROWS]]))]
            ].tolist()
        age = max(entry.times[-1] - entry.onset, 1.0)
        return Booked(
            entry.name,
            where.candidates.places[at[0]],
            self._instant(entry.onset),
            self._instant(entry.end) if entry.end and entry.over else None,
            entry.size * frame.leak,
            entry.size * frame.leak / age if entry.creeps and not entry.grown else None,
            entry.share,
            tuple(meters),
            where.locate(odds, alike),
            bool(entry.odds) and len(frame.nodes) == len(where.nodes),
        )

    def _days(self, instant: int) -> float:
        """Since 1970, by the local clock."""
        return (to_datetime(instant).astimezone(self._zone).replace(tzinfo=None) - _EPOCH) / timedelta(1)

    def _instant(self, days: float) -> int:
        return to_instant((_EPOCH + timedelta(minutes=round(days * DAY / MINUTE))).replace(tzinfo=self._zone))


def summed(leaks: Sequence[tuple[int, float]]) -> dict[int, float]:
    flows: dict[int, float] = {}
    for node, flow in leaks:
        flows[node] = flows.get(node, 0.0) + flow
    return flows
