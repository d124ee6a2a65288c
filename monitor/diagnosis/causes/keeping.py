"""The events of the leaks in a model's ledger. A burst is a cause until it has run for a whole day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin, State
from monitor.diagnosis.causes.corrections import correction, effect
from monitor.diagnosis.causes.tracker import Tracker
from monitor.diagnosis.courses.shapes import CERTAIN
from monitor.diagnosis.source import Booked, Books, Claim, Model
from monitor.diagnosis.tuning import BURST_SPAN, CONFIRMING, END_ODDS, END_ROWS, FAINT, WANING, WOBBLE
from monitor.diagnosis.wording import is_news, last_word, of_the_ledger
from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.meters import Meter, Quantity
from monitor.domain.saved import Saved
from monitor.domain.times import DAY

_PUZZLED, _BENT = 4 * DAY, 14 * DAY
_RESTLESS = 60 * DAY  # for which a district is, after water was faintly drawn there and stopped


@dataclass(slots=True)
class _Kept:
    event: str
    told: Finding | None
    accepted: float = 0.0  # the size, in m³/s, at which an operator did


class Keeper:
    def __init__(
        self, tracker: Tracker, model: Model, books: Books, meters: Sequence[Meter], saved: Saved
    ) -> None:
        self._tracker, self._model, self._books = tracker, model, books
        self._tags = [meter.tag for meter in meters]
        self._levels = {at for at, meter in enumerate(meters) if meter.quantity is Quantity.LEVEL}
        self._kept = {
            name: _Kept(event, told and Finding.restore(told), accepted)
            for name, event, told, accepted in saved.get("kept", [])
        }
        self._drawn: dict[str, int] = dict(saved.get("drawn", []))  # when that was, in each district

    @property
    def told(self) -> dict[str, Finding]:
        return {each.event: each.told for each in self._kept.values() if each.told}

    def save(self) -> Saved:
        kept = self._kept.items()
        return {
            "kept": [[name, k.event, k.told and k.told.save(), k.accepted] for name, k in kept],
            "drawn": [list(each) for each in self._drawn.items()],
        }

    def accept(self, event: str, now: int) -> list[Report]:
        """It stays in the ledger and the estimate, and is told again if it grows by half."""
        sizes = {each.name: each.size for each in self._books.leaks}
        for name, kept in self._kept.items():
            if kept.event == event and kept.told:
                kept.told, kept.accepted = None, sizes.get(name, np.inf)
                return [Report(now, event, None, Resolution.ACCEPTED)]
        return []

    def withdraw(self, now: int) -> list[Report]:
        told, self._kept = self.told, {}
        return [Report(now, event, None, Resolution.WITHDRAWN) for event in told]

    def look_over(self, now: int) -> list[Cause]:
        """Before causes are told. Hold back those that are the ledger's to settle, and give the repairs."""
        tracker, repairs = self._tracker, []
        for cause in self._at_nodes():
            if cause.end and cause.end <= now and _is_faint(cause) and cause.end < cause.onset + DAY:
                self._drawn[cause.direction.location.district] = cause.end
        tracker.held = {cause for cause in tracker.followers if self._can_wait(cause, now)}
        for cause in list(tracker.followers):
            leak, odds = self._repaired(cause, now)
            rows = len(self._model.rows) - self._model.rows.row(cause.onset)
            if leak and odds > CONFIRMING:
                tracker.held.add(cause)
                plain = odds > END_ODDS + np.log((now - leak.onset) / self._model.pace.step)
                if plain and rows >= END_ROWS and not self._may_be_drawn(cause, leak.location.district):
                    self._books.repair(leak.name, cause.onset, partial(self._model.signature, leak.place))
                    tracker.close(cause, now, cause.onset, Resolution.WITHDRAWN)
                    tracker.causes.remove(cause)
                    tracker.reports += self._end(leak.name, now, cause.onset)
                    repairs.append(cause)
        return repairs

    def take(self, now: int) -> Iterator[Report]:
        """After each row."""
        if self._books.is_due:
            self._hand_over(now)
            yield from self._tell(now)

    def _at_nodes(self) -> list[Cause]:
        return [each for each in self._tracker.causes if each.direction.place.startswith("node ")]

    def _may_be_drawn(self, cause: Cause, district: str) -> bool:
        """Where large customers come and go, only whole days tell a faint leak or repair from them."""
        return _is_faint(cause) and cause.raised < self._drawn.get(district, -_RESTLESS) + _RESTLESS

    def _can_wait(self, cause: Cause, now: int) -> bool:
        """No leak is taken off exactly, so among the ledger's, what is slow or slight is left to its days."""
        own, slow = cause.direction, _is_slow(cause)
        if not (self._books.is_ready or now < cause.raised + DAY):
            return False
        if not own.place and own.origin is not Origin.LEAK:
            return self._follows_a_leak(cause)
        if not own.place.startswith("node "):
            running = (each for each in self._books.leaks if not each.end)
            return slow and not own.place and any(own.meters[0] in each.meters for each in running)
        if self._may_be_drawn(cause, own.location.district):
            return True
        if not self._books.leaks:
            return False
        claim = self._claim(cause)
        slight = (slow or claim.size < 2 * WOBBLE * each.size for each in self._books.alike(claim))
        # The model's errors bend a new leak's effect with the load, until the rows have taught that.
        near = self._books.alike(claim, loosely=True)
        bent = (abs(claim.size) < each.size / 2 for each in near if cause.onset < each.onset + _BENT)
        # What a repair seems to leave may be only the error in the leak's size.
        repaired = (each for each in near if each.end and abs(cause.onset - each.end) <= BURST_SPAN)
        left = (claim.size < WANING * each.size for each in repaired)
        return ((slow or claim.size < 0) and _is_faint(cause)) or any(chain(slight, bent, left))

    def _follows_a_leak(self, cause: Cause) -> bool:
        """A leak changes how tanks fill and loggers agree, which a baseline takes days to learn."""
        turns = [(time, e.meters) for e in self._books.leaks for time in (e.onset, e.end) if time]
        turns += [
            (e.onset, e.direction.meters) for e in self._at_nodes() if e.direction.origin is Origin.LEAK
        ]
        puzzled = cause.direction.source != self._model.name and cause.shape.kind not in CERTAIN
        lately = any(
            -DAY < cause.onset - time < _PUZZLED and cause.direction.meters[0] in {*meters, *self._levels}
            for time, meters in turns
        )
        return puzzled and lately and cause.breach is None and _is_faint(cause)

    def _repaired(self, cause: Cause, now: int) -> tuple[Booked | None, float]:
        """The leak that a young cause is likeliest to be the end of, and the odds."""
        tracker, model = self._tracker, self._model
        leaks = [each for each in self._books.leaks if each.end is None and each.onset < cause.onset]
        young = tracker.followers[cause].is_young and now < cause.raised + DAY and cause.breach is None
        if not (leaks and young and len(model.rows) and cause.direction.meters[0] in model.columns):
            return None, 0.0
        others = [each for each in tracker.causes if each is not cause]
        odds = model.repairs(correction(others, model.columns, model), cause.onset, leaks)
        return leaks[int(odds.argmax())], float(odds.max())

    def _claim(self, cause: Cause) -> Claim:
        place, latest = cause.direction.place, np.array([cause.end or self._model.rows.time[-1]])
        size, signature = float(cause.amounts(latest)[0, 0]), self._model.signature(place, latest)[0]
        known = cause.state is State.ACCEPTED or bool(cause.told and cause.told.kind is Kind.LEAK)
        name = f"raised {cause.raised} as {cause.name}"
        return Claim(name, place, cause.onset, cause.end, size, signature, not _is_slow(cause), known)

    def _hand_over(self, now: int) -> None:
        tracker, model, books = self._tracker, self._model, self._books
        for cause in list(tracker.followers):
            placeless = not (cause.direction.place or cause.told) and cause.raised < now - DAY
            if placeless and self._can_wait(cause, now):
                tracker.let_go(cause, now)
        causes = [e for e in self._at_nodes() if e.told or e.state in (State.OPEN, State.ACCEPTED)]
        claims = [self._claim(each) for each in causes]
        heirs = books.review(claims)
        ripe = {
            cause: heirs[claim.name]
            for cause, claim in zip(causes, claims, strict=True)
            if claim.name in heirs
        }
        ripe = {cause: heir for cause, heir in ripe.items() if cause in tracker.followers}
        ripe |= self._placed_at_last()
        rest = [each for each in tracker.causes if each not in ripe]
        released, day = np.zeros(len(model.columns)), model.rows.time[model.rows.row(now - DAY) :]
        for cause in ripe:
            released += np.nan_to_num(effect(cause, day, model.columns, model)).mean(axis=0)
        books.settle(model.level(correction(rest, model.columns, model), now - DAY), released)
        sizes = {each.name: each.size for each in books.leaks}
        for cause, heir in ripe.items():
            if heir in sizes and heir not in self._kept and (cause.told or cause.state is State.ACCEPTED):
                self._kept[heir] = _Kept(cause.name, cause.told, sizes[heir] * (cause.told is None))
                cause.told = None
            leak = cause.direction.origin is not Origin.WATER
            tracker.close(cause, now, now + 1, Resolution.WITHDRAWN if leak else Resolution.NEW_NORMAL)

    def _placed_at_last(self) -> dict[Cause, str]:
        """What a baseline saw at an inlet, where the ledger has now found a leak that passes it."""
        new = [each for each in self._books.leaks if each.name not in self._kept and not each.end]
        return {cause: leak.name for cause in self._tracker.followers for leak in new if _passes(leak, cause)}

    def _tell(self, now: int) -> Iterator[Report]:
        leaks = {each.name: each for each in self._books.leaks}
        for name in [name for name in self._kept if name not in leaks]:
            if (kept := self._kept.pop(name)).told:
                yield Report(
                    now, kept.event, last_word(kept.told, now, Resolution.WITHDRAWN), Resolution.WITHDRAWN
                )
        ended = [each for each in self._tracker.causes if each.told and (each.end or 0) > now - DAY]
        placed = (self._claim(each) for each in self._at_nodes() if each in ended)
        over = {leak.name for claim in placed for leak in self._books.alike(claim, loosely=True)}
        for name, leak in leaks.items():
            if leak.end is not None:
                yield from self._end(name, now, min(leak.end, now))
                continue
            if name not in self._kept and (name in over or any(_passes(leak, each) for each in ended)):
                continue  # the day's mean still holds a leak that the rows have shown to end
            kept = self._kept.setdefault(name, _Kept(name, None))
            if kept.accepted and leak.size > (1 + 3 * WOBBLE) * kept.accepted:
                kept.event, kept.accepted = f"{name} {now}", 0.0
            if kept.accepted or leak.size <= 0:  # one that has dwindled keeps its words until it is struck
                continue
            if is_news(finding := self._finding(leak, kept.told), kept.told):
                kept.told = finding
                added = leak.size * self._model.signature(leak.place, np.array([now]))[0]
                tags = (self._tags[column] for column in self._model.columns)
                yield Report(now, kept.event, finding, effect=dict(zip(tags, added.tolist(), strict=True)))

    def _finding(self, leak: Booked, told: Finding | None) -> Finding:
        """What the rows showed stands, where days cannot better it: the hour, the urgency, an exact place."""
        if told and told.area.nodes and not leak.placed:
            location = replace(leak.location, elements=told.elements, area=told.area, district=told.district)
            leak = replace(leak, location=location, place=f"node {told.area.nodes[0]}")
        finding = of_the_ledger(leak, [self._tags[meter] for meter in leak.meters])
        if told is None:
            return finding
        start = told.start if abs(told.start - finding.start) < DAY else finding.start
        return replace(
            finding,
            start=start,
            severity=told.severity,
            meters=told.meters if not leak.meters else finding.meters,
        )

    def _end(self, name: str, now: int, end: int) -> Iterator[Report]:
        if (kept := self._kept.pop(name, None)) and kept.told:
            yield Report(now, kept.event, replace(kept.told, end=end), Resolution.ENDED)


def _passes(leak: Booked, cause: Cause) -> bool:
    """Whether a cause with no place is that leak's water, seen at an inlet."""
    own = cause.direction
    watery = not own.place and (own.origin is Origin.LEAK or own.may_be_a_leak)
    return watery and own.meters[0] in leak.meters and cause.onset > leak.onset - _PUZZLED


def _is_slow(cause: Cause) -> bool:
    return cause.shape.kind is Kind.DRIFT or cause.raised - cause.onset > BURST_SPAN


def _is_faint(cause: Cause) -> bool:
    return cause.peak < 2 * FAINT
