"""Walks rows in stretches, and stops at each that needs a decision. No result depends on a later row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin, State
from monitor.diagnosis.causes.corrections import booked, correction, effect, for_learning, positions, touches
from monitor.diagnosis.causes.keeping import Keeper
from monitor.diagnosis.causes.tracker import Tracker
from monitor.diagnosis.conditions import Conditions, is_alarm
from monitor.diagnosis.signs.scan import Scan, Sign
from monitor.diagnosis.source import Model, Source
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.meters import Meter
from monitor.domain.saved import Saved, nest, part

_FIRST_STRETCH = 8  # rows
_MOST_SIGNS = 8  # in one row; any more wait for the next


@dataclass(frozen=True, slots=True)
class Estimates:
    """One source's results for some rows. They include what the known changes in the water do."""

    source: Source
    time: Ints
    expected: Floats
    sd: Floats
    score: Floats  # 1 is the threshold


class Judge:
    """Sources that share meters share a judge, so that what both see is one cause."""

    def __init__(
        self, meters: Sequence[Meter], zone: str, model: Model | None = None, saved: Saved | None = None
    ) -> None:
        self._meters, self._model, self._sources = meters, model, dict[str, Source]()
        self._scans: dict[str, Scan] = {}
        self._tracker, self._conditions = Tracker(meters, zone, self._sources, model), Conditions(saved or {})
        self._keeper = None
        if model and model.books:
            self._keeper = Keeper(self._tracker, model, model.books, meters, saved or {})
        self._stretch = _FIRST_STRETCH
        self.busy_with = ""  # the source to blame, should the judge fail

    @property
    def causes(self) -> list[Cause]:
        """Those that have not closed."""
        return list(self._tracker.followers)

    @property
    def standing(self) -> set[str]:
        """The names of all that has been reported, and has not cleared."""
        return {cause.name for cause in self.causes if cause.told} | self._conditions.told | {*self.kept}

    @property
    def kept(self) -> Mapping[str, Finding]:
        """By name, the leaks of a model's ledger that have been reported, and have not cleared."""
        return self._keeper.told if self._keeper else {}

    def corrected(self, time: Ints, values: Floats) -> Floats:
        """The site's readings less the known causes, which a first history must not learn as the normal."""
        return correction(self._tracker.causes, np.arange(len(self._meters)), self._model)(time, values)

    def save(self) -> Saved:
        """Causes are facts. The scans follow from the sources' rows, and can be worked out again."""
        tags = (
            [meter.tag for meter in self._meters] if self._tracker.causes or self._tracker.precedents else []
        )
        saved = (self._conditions.save() if self._model else {}) | {
            "causes": [cause.save(tags) for cause in self._tracker.causes]
        }
        saved["causes"] += [cause.save(tags) | {"normal": True} for cause in self._tracker.precedents]
        saved |= self._keeper.save() if self._keeper else {}
        for name, scan in self._scans.items():
            saved |= nest(f"scans/{name}", scan.save())
        return saved

    def resume(self, saved: Saved) -> None:
        """Once it has its sources and its causes."""
        for name, scan in self._scans.items():
            if not scan.restore(part(saved, f"scans/{name}")):
                scan.look_again(self._tracker.causes, self._model)

    def attach(self, source: Source) -> None:
        """In place of any source of that name, whose causes carry on."""
        replaced = self._sources.get(source.name)
        kept = self.release(replaced.columns) if replaced else []
        self._sources[source.name], self._scans[source.name] = source, Scan(source)
        if replaced:
            self.adopt(kept)
            self._scans[source.name].look_again(self._tracker.causes, self._model)

    def adopt(self, causes: Iterable[Mapping[str, Any]]) -> None:
        """Take over the saved causes that one of its sources can follow."""
        ready = [source for source in self._sources.values() if source.thresholds]
        watched = {self._meters[c].tag: c for each in ready for c in each.columns.tolist()}
        for saved in causes:
            cause = Cause.restore(saved, watched)
            if cause is None or (
                cause.direction.place
                and not (self._model and cause.direction.place in self._model.candidates.places)
            ):
                continue
            able = [each for each in ready if np.isin(cause.direction.meters, each.columns).all()]
            if source := next(
                (each for each in able if each.name == cause.direction.source), next(iter(able), None)
            ):
                cause.direction = replace(cause.direction, source=source.name)
                self._tracker.adopt(cause, bool(saved.get("normal")))
        self._tracker.reread()

    def release(self, columns: Ints) -> list[dict[str, Any]]:
        """Give up the causes that are measured at these meters, for another to adopt."""
        tracker, tags = self._tracker, [meter.tag for meter in self._meters]
        going = [cause for cause in tracker.causes if cause.direction.meters[0] in columns]
        for cause in going:
            tracker.causes.remove(cause)
            tracker.followers.pop(cause, None)
        return [cause.save(tags) for cause in going]

    def accept(self, name: str, now: int) -> list[Report]:
        self._conditions.accept(name)
        for cause in self.causes:
            if cause.name == name and cause.state is State.OPEN:
                self._tracker.accept(cause, now)
                self._settle(cause, now)
        return self._reports() + (self._keeper.accept(name, now) if self._keeper else [])

    def withdraw(self, now: int) -> list[Report]:
        """Drop the rows in quarantine, and with them every cause."""
        for cause in self.causes:
            self._tracker.close(cause, now, now, Resolution.WITHDRAWN)
        self._tracker.causes.clear()
        for name, source in self._sources.items():
            source.rows.keep(slice(len(source.rows), None))
            self._scans[name] = Scan(source)
        return self._reports()

    def rewind(self, time: int) -> list[Report]:
        """Call it with the time of the next row. If time has begun again, what was known of it is void."""
        if not any((each.rows.time[-1:] >= time).any() for each in self._sources.values()):
            return []
        return self.withdraw(time) + (self._keeper.withdraw(time) if self._keeper else [])

    def watch(self, time: Ints, local: Ints, values: Floats) -> tuple[list[Estimates], list[Report]]:
        """`values` has all the site's meters, and times rise. A model takes one row at a time."""
        own = {name: values[:, source.columns] for name, source in self._sources.items()}
        usable = {name: np.asarray(np.isfinite(readings).any(axis=1)) for name, readings in own.items()}
        estimates, done = [], 0
        while done < len(time):
            rows = slice(done, done + min(self._stretch, *(source.room for source in self._sources.values())))
            firsts = {}
            for name, source in self._sources.items():
                if (taken := usable[name][rows]).any():
                    firsts[name] = len(source.rows)
                    source.rows.append(time[rows][taken], local[rows][taken], own[name][rows][taken])
            last = int(time[rows][-1])
            found, now = self._take(firsts, last)
            estimates += found
            done = int(np.searchsorted(time, now, side="right"))
            self._stretch = _FIRST_STRETCH if now < last else min(4 * self._stretch, 2**12)
            self._roll()
        if self._keeper and self._model and len(self._model.rows) and len(time):
            reports = list(self._keeper.take(int(time[-1])))
            self._tracker.reports += reports
        if self._model and len(time):
            self._tracker.reports += self._conditions.take(int(time[-1]), self._unexplained(self._model))
        return estimates, self._reports()

    def _take(self, firsts: Mapping[str, int], last: int) -> tuple[list[Estimates], int]:
        """The new rows up to the first that needs a decision, and that row's time. The rest must wait."""
        tracker, stops = self._tracker, []
        for name, first in firsts.items():
            self.busy_with = name
            if scanned := self._scans[name].look(tracker.causes, self._model, first):
                stops += self._sources[name].rows.time[first:][scanned.score >= 1][:1].tolist()
        followed = [each for each in tracker.followers.values() if each.source.name in firsts]
        scores = {}
        for follower in followed:
            cause, first = follower.cause, firsts[follower.source.name]
            course, time = follower.course(), follower.source.rows.time
            due = (course.ending >= 1) | (course.change >= 1) | (time >= cause.review_at)
            due |= course.confirmed & (cause.state is State.SUSPECTED)
            stops += time[first:][due[first:]][:1].tolist()
            scores[follower] = np.maximum(course.score[first:], 1.0) * (cause.state is State.OPEN)
        now, estimates = min(stops, default=last), []
        for name, first in firsts.items():
            source = self._sources[name]
            source.rows.keep(slice(rows := source.rows.row(now + 1)))
            self._scans[name].stop_at(rows)
            if found := self._estimates(name, first, rows):
                own = (
                    score[: rows - first] for follower, score in scores.items() if follower.source is source
                )
                estimates.append(replace(found, score=reduce(np.maximum, own, found.score)))
        if stops:
            known = len(tracker.causes)
            self._decide(now)
            # The row that shows a meter to be wrong has the estimates that are made without it.
            # A new normal begins with the next, as its event's last words may quote this one.
            latest = (self._estimates(name, len(self._sources[name].rows) - 1) for name in firsts)
            estimates += filter(None, latest if len(tracker.causes) >= known else ())
        return estimates, now

    def _estimates(self, name: str, first: int, end: int | None = None) -> Estimates | None:
        source, scanned = self._sources[name], self._scans[name].latest
        if scanned is None:
            return None
        time, found = source.rows.time[first:end], scanned.residuals
        rows = slice(first - scanned.first, first - scanned.first + len(time))
        expected = found.expected[rows]
        if (leaks := booked(time, positions(source.columns), self._model)) is not None:
            expected = expected + leaks
        for cause in self.causes:
            if cause.direction.origin is not Origin.METER:
                expected = expected + effect(cause, time, source.columns, self._model)
        expected, sd = source.shown(expected, found.sd[rows])
        return Estimates(source, time, expected, sd, scanned.score[rows])

    def _decide(self, now: int) -> None:
        tracker, before = self._tracker, self._tracker.causes.copy()
        tracker.attend(now)
        for cause in before:
            if cause not in tracker.causes:
                self._settle(cause, now)
        self._rescan(before)
        heard: set[tuple[str, int, int]] = set()
        for _ in range(_MOST_SIGNS):
            signs = [sign for sign in self._signs(now) if _key(sign) not in heard or sign.probe >= 0]
            if not signs:
                break
            sign = max(signs, key=lambda sign: sign.score)
            self.busy_with = sign.source.name
            if _key(sign) in heard:  # whatever could be made of it has been
                self._scans[sign.source.name].dismiss(sign.probe, now)
            else:
                tracker.take_up(sign, now)
            heard.add(_key(sign))
            self._rescan(before)
        if self._keeper and (repairs := self._keeper.look_over(now)):
            self._rescan(repairs)
        for cause in self.causes:
            if cause.state is State.OPEN and not cause.told and cause.direction.origin is not Origin.METER:
                cause.name = self._conditions.hand_over(Kind.MODEL_MISMATCH) or cause.name
        tracker.tell(now)

    def _signs(self, now: int) -> list[Sign]:
        causes, followers = self._tracker.causes, self._tracker.current(now)
        signs = [
            scan.sign(causes, self._model)
            for scan in self._scans.values()
            if scan.latest and scan.latest.first == 0
        ]
        signs += [follower.course().sign for follower in followers]
        return [sign for sign in signs if sign and sign.source.rows.time[-1] == now]

    def _settle(self, cause: Cause, now: int) -> None:
        """A change has become the normal, so the rows so far no longer show anything."""
        for scan in self._scans.values():
            if touches(cause, scan.source.columns):
                scan.dismiss(None, now)
        for name, finding in self._model.conditions.items() if self._model else ():
            if is_alarm(finding, Kind.MODEL_MISMATCH):  # as it is the same change
                self._conditions.accept(name, finding)
        self._tracker.reread()
        self._rescan([cause])

    def _rescan(self, gone: Sequence[Cause] = ()) -> None:
        """Look again at all the rows of each source that has a sign, or that a cause touches."""
        causes = self._tracker.causes
        for scan in self._scans.values():
            if (scan.latest and scan.latest.score.max() >= 1) or any(
                touches(cause, scan.source.columns) for cause in (*causes, *gone)
            ):
                scan.look_again(causes, self._model)

    def _roll(self) -> None:
        tracker = self._tracker
        for name, source in self._sources.items():
            if source.room <= 0:
                self.busy_with, scan = name, self._scans[name]
                calm = not any(touches(cause, source.columns) for cause in tracker.causes)
                level = scan.trace.means[-1] if calm and scan.trace else None
                if source.roll(for_learning(tracker.causes, source.columns, self._model), level):
                    scan.look(tracker.causes, self._model)
                scan.latest = None
                tracker.forget_closed()
                tracker.reread()

    def _unexplained(self, model: Model) -> dict[str, Finding]:
        """A model fits ill while a cause is being found, and a blamed meter needs no second event."""
        blamed = {self._meters[meter].tag for cause in self.causes for meter in cause.direction.meters}
        return {
            name: finding
            for name, finding in model.conditions.items()
            if name in self._conditions.told
            or (
                not self.causes
                if is_alarm(finding, Kind.MODEL_MISMATCH)
                else blamed.isdisjoint(finding.meters)
            )
        }

    def _reports(self) -> list[Report]:
        reports, self._tracker.reports = self._tracker.reports, []
        return reports


def _key(sign: Sign) -> tuple[str, int, int]:
    return sign.source.name, sign.probe, sign.meter
