"""Analyses the readings that miss the live rows, which never wait for them.

Meters that are always late have lanes of their own. Anything else that comes late, such as the back-fill of
an outage, is judged once, by a copy of the group that would have had it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import Rows
from monitor.domain.saved import Saved, nest, part, places
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.engine.detector import Detector
from monitor.engine.late_meters import LateMeters, OnRows
from monitor.window.arrivals import PART_OF_DAY
from monitor.window.assembly import MOST_OPEN_SAMPLES
from monitor.window.builder import Closed, RowBuilder
from monitor.window.samples import NEVER, Grid, Samples
from monitor.window.uploads import UploadRows

_QUIET = (5 * SECOND, MINUTE)  # the pause that ends a back-fill
_PACES = ("delayed", "uploaded", *(f"uploaded-{start // HOUR:02}" for start in range(0, DAY, PART_OF_DAY)))


class LateAnalyses:
    def __init__(
        self, meters: Sequence[Meter], settings: Settings, window: RowBuilder, live: Detector, saved: Saved
    ) -> None:
        self._meters, self._settings, self._window, self._live = meters, settings, window, live
        self._grid = Grid.of(settings)
        self._patience = 2 * self._grid.patience * settings.step
        groups = [meter.group for meter in meters]
        self._group_of, self._grouped = places(groups, groups), np.array(groups) != ""
        self._lanes: dict[str, LateMeters] = {}  # by pace and group
        self._lane_of = np.full(len(meters), -1)
        self._strays: list[Samples] = []
        self._strays_from = self._strays_until = 0  # when they came
        if saved and window.arrivals.newest.max() > NEVER:  # the window's own state was kept too
            self._restore(saved)

    def save(self) -> Saved:
        saved = {
            "tags": [meter.tag for meter in self._meters],
            "lanes": list(self._lanes),
            "strays_from": self._strays_from,
            "strays_until": self._strays_until,
        } | nest("strays", Samples.join(self._strays).save())
        for number, lane in enumerate(self.lanes):
            saved |= nest(f"lane{number}", lane.save())
        return saved

    def _restore(self, saved: Saved) -> None:
        self._strays_from, self._strays_until = saved["strays_from"], saved["strays_until"]
        now_at = places(saved["tags"], [meter.tag for meter in self._meters])
        self._strays = [strays] if len(strays := Samples.restore(part(saved, "strays"), now_at)) else []
        kept = {key: part(saved, f"lane{number}") for number, key in enumerate(saved["lanes"])}
        for key, members in self._memberships().items():
            self._lanes[key] = self._open(key, members, kept.get(key, {}))

    @property
    def lanes(self) -> list[LateMeters]:
        return list(self._lanes.values())

    def step(
        self, closed: Closed, on_rows: OnRows, heeds: Callable[[Report], bool] | None = None
    ) -> list[Report]:
        """Its reports bear the present time, since nobody could have been told earlier.

        `heeds` sifts those of the lanes that are hours late.
        """
        now, arrivals = self._window.now, self._window.arrivals
        if now is None or not (len(closed.late) or self._lanes or self._strays):
            return []
        samples = Samples.join([*self._regroup(now), closed.late])
        strays, reports = [samples[~arrivals.late[samples.meter]]], list[Report]()
        awaited = arrivals.awaited(now) & (not closed.flushed)
        for lane in self.lanes:
            strays += [lane.add(samples)] if len(samples) else []
            until = -NEVER if closed.flushed else now
            found = lane.judge(lane.members[awaited[lane.members]], until, on_rows)
            reports += filter(None if lane.name == _PACES[0] else heeds, found)
        if len(new := Samples.join(strays)):
            self._strays_from = self._strays_from if self._strays else now
            self._strays, self._strays_until = [*self._strays, new], now
        if self._strays and (closed.flushed or self._strays_are_due(now)):
            reports += self._review()
        return [replace(report, time=now) for report in reports]

    def complete_until(self, now: int) -> tuple[int, bool]:
        """The time up to which no more rows are expected, and whether any late meter is awaited."""
        awaited = self._window.arrivals.awaited(now)
        if times := [lane.closed_until for lane in self.lanes if awaited[lane.members].any()]:
            return min(times), True
        # With every logger overdue, their hours are kept for them: there is nothing to gain by going on.
        return max((lane.closed_until for lane in self.lanes), default=now), False

    def _memberships(self) -> dict[str, Ints]:
        self._lane_of = self._places()
        return {
            f"{_PACES[lane % len(_PACES)]} {self._meters[lane // len(_PACES)].group}": np.flatnonzero(
                self._lane_of == lane
            )
            for lane in np.unique(self._lane_of[self._lane_of >= 0]).tolist()
        }

    def _places(self) -> Ints:
        """A lane waits for all its meters, so it holds one group's, or those that upload at like hours."""
        arrivals = self._window.arrivals
        pace = np.where(self._grouped, arrivals.slow > 0, arrivals.slow + (arrivals.slow > 0))
        return np.where(arrivals.late, len(_PACES) * self._group_of + pace, -1)

    def _regroup(self, now: int) -> list[Samples]:
        """Move the meters whose habits have changed, and give back the samples that must follow them."""
        before = self._lane_of
        moved = before != self._places()
        if not moved.any():
            return []
        old, self._lanes = self._lanes, {}
        causes = self._live.release(np.flatnonzero(moved & (before < 0)))
        for lane in old.values():
            causes += lane.detector.release(np.flatnonzero(moved[lane.members]))
        for key, members in self._memberships().items():
            if key in old and np.array_equal(members, old[key].members):
                self._lanes[key] = old[key]
                continue
            saved = self._inheritance(members, old.get(key), list(old.values()), now)
            self._lanes[key] = self._open(key, members, saved)
        # What is still wrong stays the same cause, for the detector that now has its meter.
        punctual = {self._meters[meter].tag for meter in np.flatnonzero(self._lane_of < 0).tolist()}
        self._live.adopt([cause for cause in causes if cause["meters"][0] in punctual])
        for lane in self.lanes:
            lane.detector.adopt(causes)
        loose = Samples.join([*self._strays, *(lane.waiting for lane in old.values())])
        strays = Samples.join(self._strays)
        self._strays = [staying] if len(staying := strays[~moved[strays.meter]]) else []
        return [loose[moved[loose.meter]]]

    def _inheritance(
        self, members: Ints, own: LateMeters | None, others: list[LateMeters], now: int
    ) -> Saved:
        """A lane starts from what has been learned of its meters, and for its first days may start again."""
        source = own or next((lane for lane in others if np.isin(members, lane.members).any()), None)
        saved = source.save() if source else {}
        newcomers = np.setdiff1d(members, source.members) if source else members
        views = self._live.views() if len(newcomers) else ()
        known = {tag for view in views for tag, weight in zip(view.tags, view.weights, strict=True) if weight}
        learning = not views and self._window.arrivals.once_punctual[newcomers].any()
        if self._window.arrivals.newly_late(now)[members].all() and (
            learning or any(self._meters[member].tag in known for member in newcomers)
        ):
            rest = {key: value for key, value in saved.items() if not key.startswith("detector/")}
            return rest | nest("detector", self._live.save(members))
        return saved

    def _open(self, key: str, members: Ints, saved: Saved) -> LateMeters:
        return LateMeters(
            key.partition(" ")[0], members, self._meters, self._settings, self._window.reject, saved
        )

    def _strays_are_due(self, now: int) -> bool:
        quiet = not 0 <= now - self._strays_until < np.clip(2 * self._grid.step, *_QUIET)
        crowded = sum(map(len, self._strays)) > MOST_OPEN_SAMPLES
        return quiet or crowded or now - self._strays_from >= self._patience

    def _review(self) -> list[Report]:
        strays, self._strays = Samples.join(self._strays), []
        reports = []
        for lane in self.lanes:
            theirs = np.isin(strays.meter, lane.members)
            reports += self._judge_once(strays[theirs], lane.members, lane.detector)
            strays = strays[~theirs]
        return reports + self._judge_once(strays, np.arange(len(self._meters)), self._live)

    def _judge_once(self, samples: Samples, members: Ints, detector: Detector) -> list[Report]:
        oldest, newest = samples.span(len(self._meters))
        if not detector.judging or not (newest > oldest).any():  # a lone straggler shows too little
            self._window.reject(samples.meter, "late")
            return []
        reports = []
        order = np.argsort(samples.meter, kind="stable")
        of_meter = np.split(order, np.searchsorted(samples.meter[order], members[1:]))
        # A group at a time, as a copy of all would double the memory in use.
        for columns, copy in detector.copies(np.flatnonzero(newest[members] > NEVER)):
            own = samples[np.sort(np.concatenate([of_meter[column] for column in columns]))]
            found = [
                report for rows in self._rows_of(own, members[columns]) for report in copy.judge(rows).reports
            ]
            # A fault that outlasts the back-fill goes on in the live rows, unless they have already shown it.
            known, leads = detector.leads, copy.leads
            same = known.keys() | {name for name, tag in leads.items() if tag in known.values()}
            lasting = copy.release(np.arange(len(columns)))
            detector.adopt([cause for cause in lasting if cause["name"] in leads.keys() - same])
            reports += [report for report in found if report.cause not in same]
        return reports

    def _rows_of(self, samples: Samples, members: Ints) -> Iterator[Rows]:
        meters, position = [self._meters[member] for member in members], np.full(len(self._meters), -1)
        position[members] = np.arange(len(members))
        rows = UploadRows(meters, self._grid, lambda which, why: self._window.reject(members[which], why))
        rows.add(samples.moved(position))
        return rows.close(-NEVER)
