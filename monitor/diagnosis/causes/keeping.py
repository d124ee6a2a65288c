"""The events of the leaks in a model's ledger. A burst is a cause until it has run for a whole day."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin, State
from monitor.diagnosis.causes.corrections import correction
from monitor.diagnosis.causes.kinship import claim_of
from monitor.diagnosis.causes.tracker import Tracker
from monitor.diagnosis.source import Booked, Books, Model
from monitor.diagnosis.tuning import CONFIRMING, END_ODDS, END_ROWS, WOBBLE
from monitor.diagnosis.wording import is_news, last_word, of_the_ledger
from monitor.domain.findings import Finding, Report, Resolution
from monitor.domain.saved import Saved
from monitor.domain.times import DAY


@dataclass(slots=True)
class _Kept:
    event: str
    told: Finding | None
    accepted: float = 0.0  # the size, in m³/s, at which an operator did


class Keeper:
    def __init__(self, tracker: Tracker, model: Model, books: Books, tags: list[str], saved: Saved) -> None:
        self._tracker, self._model, self._books, self._tags = tracker, model, books, tags
        self._kept = {
            name: _Kept(event, told and Finding.restore(told), accepted)
            for name, event, told, accepted in saved.get("kept", [])
        }

    @property
    def told(self) -> dict[str, Finding]:
        return {each.event: each.told for each in self._kept.values() if each.told}

    def save(self) -> Saved:
        kept = self._kept.items()
        return {"kept": [[name, k.event, k.told and k.told.save(), k.accepted] for name, k in kept]}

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

    def notice_repairs(self, now: int) -> list[Cause]:
        """Close each young cause that is a leak's end, and give those. One that may be is held back."""
        tracker, model, ended = self._tracker, self._model, []
        tracker.held.clear()
        for cause, follower in list(tracker.followers.items()):
            leaks = [each for each in self._books.leaks if each.end is None and each.onset < cause.onset]
            young = follower.is_young and now < cause.raised + DAY and cause.breach is None
            if not (leaks and young and len(model.rows) and cause.direction.meters[0] in model.columns):
                continue
            others = [each for each in tracker.causes if each is not cause]
            odds = model.repairs(correction(others, model.columns, model), cause.onset, leaks)
            leak, rows = leaks[int(odds.argmax())], len(model.rows) - model.rows.row(cause.onset)
            if odds.max() > END_ODDS + np.log((now - leak.onset) / model.pace.step) and rows >= END_ROWS:
                self._books.repair(leak.name, cause.onset, partial(model.signature, leak.place))
                tracker.close(cause, now, cause.onset, Resolution.WITHDRAWN)
                tracker.reports += self._end(leak.name, now, cause.onset)
                ended.append(cause)
            elif odds.max() > CONFIRMING:
                tracker.held.add(cause)
        return ended

    def take(self, now: int) -> Iterator[Report]:
        """After each row."""
        if self._books.is_due:
            self._hand_over(now)
            yield from self._tell(now)

    def _at_nodes(self) -> list[Cause]:
        return [each for each in self._tracker.causes if each.direction.place.startswith("node ")]

    def _hand_over(self, now: int) -> None:
        tracker, model, books = self._tracker, self._model, self._books
        causes = [
            each for each in self._at_nodes() if each.told or each.state in (State.OPEN, State.ACCEPTED)
        ]
        claims = [claim_of(each, model) for each in causes]
        heirs = books.review(claims)
        ripe = {
            cause: heirs[claim.name]
            for cause, claim in zip(causes, claims, strict=True)
            if claim.name in heirs
        }
        ripe = {cause: heir for cause, heir in ripe.items() if cause in tracker.followers}
        rest = [each for each in tracker.causes if each not in ripe]
        books.settle(model.level(correction(rest, model.columns, model), now - DAY), bool(ripe))
        sizes = {each.name: each.size for each in books.leaks}
        for cause, heir in ripe.items():
            if heir in sizes and heir not in self._kept and (cause.told or cause.state is State.ACCEPTED):
                self._kept[heir] = _Kept(cause.name, cause.told, sizes[heir] * (cause.told is None))
                cause.told = None
            leak = cause.direction.origin is Origin.LEAK
            tracker.close(cause, now, now + 1, Resolution.WITHDRAWN if leak else Resolution.NEW_NORMAL)

    def _tell(self, now: int) -> Iterator[Report]:
        leaks = {each.name: each for each in self._books.leaks}
        for name in [name for name in self._kept if name not in leaks]:
            if (kept := self._kept.pop(name)).told:
                yield Report(
                    now, kept.event, last_word(kept.told, now, Resolution.WITHDRAWN), Resolution.WITHDRAWN
                )
        for name, leak in leaks.items():
            if leak.end is not None:
                yield from self._end(name, now, min(leak.end, now))
                continue
            kept = self._kept.setdefault(name, _Kept(name, None))
            if kept.accepted and leak.size > (1 + 3 * WOBBLE) * kept.accepted:
                kept.event, kept.accepted = f"{name} {now}", 0.0
            if not kept.accepted and is_news(finding := self._finding(leak, kept.told), kept.told):
                kept.told = finding
                added = leak.size * self._model.signature(leak.place, np.array([now]))[0]
                tags = (self._tags[column] for column in self._model.columns)
                yield Report(now, kept.event, finding, effect=dict(zip(tags, added.tolist(), strict=True)))

    def _finding(self, leak: Booked, told: Finding | None) -> Finding:
        """What the rows showed stands, where days cannot better it: the hour, the urgency, an exact place."""
        if told and not leak.placed:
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
