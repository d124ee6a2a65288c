"""The model's estimate, row by row."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from monitor.diagnosis.causes.cause import Cause
from monitor.diagnosis.source import Model
from monitor.domain.arrays import Floats
from monitor.domain.corrections import Correction
from monitor.domain.findings import Finding
from monitor.domain.results import NetworkView
from monitor.domain.saved import Saved
from monitor.domain.state import Estimate, Estimator, Isolation
from monitor.domain.times import HOUR
from monitor.engine.stated_links import StatedLinks

_ISOLATION_AGE = HOUR  # after which it is worked out again


@runtime_checkable
class SharingEstimator(Estimator, Protocol):
    """One that can leave its residuals to the site's judge."""

    stated: Mapping[str, bool]  # whether each of these links is open, whatever the model says

    @property
    def source(self) -> Model: ...

    def pace_at(self, step: int) -> None: ...

    def fit_row(self, time: int, values: Floats, causes: Sequence[Cause]) -> Estimate: ...

    def judged(self, row: Floats) -> Floats: ...


class Modelled:
    def __init__(self, estimator: Estimator, step: int, saved: Saved, links: StatedLinks) -> None:
        assert isinstance(estimator, SharingEstimator)
        if saved:
            estimator.restore(saved)
        estimator.pace_at(step)
        self._estimator, self.source, self.judged = estimator, estimator.source, estimator.judged
        self._links, self._step = links, step
        self.elsewhere: Sequence[Finding] = ()  # that another judge holds, whose leaks need isolating too
        self._latest: Estimate | None = None
        self.corrections: tuple[Correction, ...] = ()
        self._isolations: tuple[Isolation, ...] = ()

    def save(self) -> Saved:
        return dict(self._estimator.export())

    def twin(self, saved: Saved) -> "Modelled":
        """It shares what was read from the model's file, and what it learns is its own."""
        return Modelled(copy(self._estimator), self._step, saved, self._links)

    def fit(self, time: int, values: Floats, causes: Sequence[Cause]) -> Estimate | None:
        """A row with no reading gets no estimate."""
        if np.isnan(values).all():
            return None
        stated = {link: bool(each.opened) for link, each in self._links.at(time).items()}
        if stated != self._estimator.stated:  # other valves may now have to be shut
            self._estimator.stated, self._isolations = stated, ()
        self._latest = self._estimator.fit_row(time, values, causes)
        if not self._latest.withdrawn:
            self.corrections = self._latest.corrections
        return self._latest

    def isolated(self, latest: Estimate, told: Iterable[Finding | None]) -> Estimate:
        """With how to shut off the likeliest pipe of each leak, once the row has been judged."""
        areas = (each.area for each in (*self.elsewhere, *told) if each)
        pipes = dict.fromkeys(area.pipes[0] for area in areas if area.pipes and area.nodes)
        kept = {
            each.pipe: each for each in self._isolations if each.pipe in pipes and each.time <= latest.time
        }
        # Each costs a solve, so a dozen open leaks take turns.
        oldest = min(kept.values(), key=lambda each: each.time, default=None)
        if oldest and latest.time - oldest.time >= _ISOLATION_AGE:
            del kept[oldest.pipe]
        self._isolations = tuple(filter(None, (kept.get(at) or self._estimator.isolate(at) for at in pipes)))
        self._latest = replace(latest, isolations=self._isolations)
        return self._latest

    def view(self, current: bool, maintained: bool, now: int) -> NetworkView:
        """`current` says whether any meter still has a reading that has not gone stale."""
        layout, latest = self._estimator.layout, self._latest
        if maintained:
            withdrawn = "every meter that has a reading is under maintenance"
        elif latest is None:
            withdrawn = "no row has been estimated yet"
        else:
            withdrawn = latest.withdrawn or ("" if current else "no meter has a current reading")
        stated = self._links.standing(now)
        return NetworkView(layout, None if withdrawn else latest, withdrawn, self.corrections, stated)
