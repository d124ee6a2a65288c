"""The network's estimate, row by row, on the meters that are not known to be wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.findings import Finding, Kind
from monitor.domain.meters import Meter
from monitor.domain.results import NetworkView
from monitor.domain.saved import Saved
from monitor.domain.state import Estimate, Estimator, Isolation
from monitor.domain.times import MINUTE
from monitor.events.tracker import NETWORK, analysis_of

# The meters that each diagnosis condemns. A vague one condemns none: the water may be the cause.
_CONDEMNED = dict.fromkeys(
    (Kind.BIAS, Kind.DRIFT, Kind.SCALE, Kind.REVERSED, Kind.FROZEN, Kind.OUT_OF_RANGE), 1
) | {Kind.SWAPPED: 2}
_ISOLATION_AGE = 15 * MINUTE  # after which it is worked out again, at the cost of one solve


class Modelled:
    def __init__(self, estimator: Estimator, meters: Sequence[Meter], saved: Saved) -> None:
        self._estimator = estimator
        self._column = {meter.tag: column for column, meter in enumerate(meters)}
        self._latest: Estimate | None = None
        if saved:
            estimator.restore(saved)

    def save(self) -> Saved:
        return dict(self._estimator.export())

    def estimate(self, time: int, values: Floats, standing: Mapping[str, Finding]) -> Estimate | None:
        """`standing` holds the findings as of this row. A row with no reading gets no estimate."""
        if np.isnan(values).all():
            return None
        trusted = values.copy()
        for cause, finding in standing.items():
            if analysis_of(cause) != NETWORK:  # it can withdraw its own findings only if it sees their meters
                condemned = finding.meters[: _CONDEMNED.get(finding.kind, 0)]
                trusted[[self._column[tag] for tag in condemned if tag in self._column]] = np.nan
        leaking = any(finding.kind is Kind.LEAK for finding in standing.values())
        estimate = self._estimator.estimate(time, trusted, learn=not leaking)
        findings = [*standing.values(), *(report.finding for report in estimate.reports if report.finding)]
        self._latest = replace(estimate, isolations=self._isolations(time, findings))
        return self._latest

    def _isolations(self, time: int, findings: Sequence[Finding]) -> tuple[Isolation, ...]:
        known = self._latest.isolations if self._latest else ()
        fresh = {each.pipe: each for each in known if 0 <= time - each.time < _ISOLATION_AGE}
        pipes = dict.fromkeys(finding.area.pipes[0] for finding in findings if finding.area.pipes)
        return tuple(filter(None, (fresh.get(pipe) or self._estimator.isolate(pipe) for pipe in pipes)))

    def accept(self, cause: str) -> None:
        self._estimator.accept(cause)

    def view(self, current: bool, maintained: bool) -> NetworkView:
        """`current` says whether any meter still has a reading that has not gone stale."""
        layout, latest = self._estimator.layout, self._latest
        if maintained:
            return NetworkView(layout, None, "every meter that has a reading is under maintenance")
        if latest is None:
            return NetworkView(layout, None, "no row has been estimated yet")
        withdrawn = latest.withdrawn or ("" if current else "no meter has a current reading")
        return NetworkView(layout, None if withdrawn else latest, withdrawn)
