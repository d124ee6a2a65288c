"""What the network's and the linear model's estimators share: their residuals go to a judge."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin, State
from monitor.diagnosis.causes.corrections import set_aside
from monitor.diagnosis.courses.shapes import CERTAIN
from monitor.diagnosis.judge import Judge
from monitor.diagnosis.pace import Pace
from monitor.diagnosis.source import Books
from monitor.diagnosis.tuning import LIKELY
from monitor.domain.arrays import Floats, Ints
from monitor.domain.meters import Meter
from monitor.domain.saved import nest, part
from monitor.domain.state import Estimate, Layout, Saved
from monitor.domain.times import DAY, HOUR
from monitor.network.estimation.parity import STILL_GROSS, Z95
from monitor.network.residuals.places import Places
from monitor.network.residuals.source import Gauges, ModelSource, Prediction

_WINDOW = 28 * DAY
_NONE: Ints = np.empty(0, np.int64)


class JudgedEstimator(ABC):
    """Alone it has a judge of its own. In the engine it shares the baselines', through `fit_row`."""

    layout: Layout
    _books: Books | None = None

    def __init__(
        self, meters: Sequence[Meter], gauges: Gauges, places: Places | None, false_events: float
    ) -> None:
        self._meters, self._gauges, self._places, self._false_events = meters, gauges, places, false_events
        self.source = self._new_source(HOUR)
        self._judge: Judge | None = None
        self.stated: Mapping[str, bool] = {}  # links that an operator says are open, or shut
        self._as_read = np.full(len(meters), np.nan)  # the latest row, before any meter is withheld
        self._unjudged = _NONE  # the meters that the judge is not to be given in the latest row
        self._last = 0  # the latest row's time

    def estimate(self, time: int, values: Floats, *, learn: bool = True) -> Estimate:
        time = int(time)
        if self.source.rows.end == 1 and time > self._last:  # the first two rows show the step
            saved = self.export()
            self.pace_at(time - self._last)
            self._restore_judge(saved)
        judge = self._judge = self._judge or self._new_judge({})
        reports, self._last = judge.rewind(time), time
        estimate = self.fit_row(time, values, judge.causes, learn)
        times = np.array([time])
        return replace(estimate, reports=(*reports, *judge.watch(times, times, self.judged(values[None]))[1]))

    def judged(self, row: Floats) -> Floats:
        """The row that was last fitted, as the judge is to see it."""
        row = row.copy()
        row[:, self._unjudged] = np.nan
        return row

    def accept(self, cause: str) -> None:
        if self._judge:
            self._judge.accept(cause, self._last)

    def pace_at(self, step: int) -> None:
        saved, self._judge = self.source.save(), None
        self.source = self._new_source(step)
        self.source.restore(saved)

    def fit_row(self, time: int, values: Floats, causes: Sequence[Cause], learn: bool = True) -> Estimate:
        """On the meters that are not known to be wrong, and with the known causes in the model."""
        self._as_read, self._unjudged = values, _NONE
        trusted, columns = values.copy(), self._gauges.columns
        trusted[[meter for cause in filter(_is_a_wrong_meter, causes) for meter in set_aside(cause)]] = np.nan
        water = [cause for cause in causes if cause.direction.origin is not Origin.METER]
        placed = [
            (cause.direction.place, float(cause.amounts(np.array([time]))[0, 0]))
            for cause in filter(_is_placed, water)
        ]
        calm = all(cause.state is State.ACCEPTED for cause in water)
        estimate, prediction = self._fit(time, trusted, placed, learn)
        checks, withheld = estimate.meters, np.isnan(trusted) & np.isfinite(values)
        error = values - checks.expected.estimate
        checks.residual[withheld] = error[withheld] / checks.expected.margin[withheld] * Z95
        if prediction:  # a change in the water makes sound meters look wrong, and so excuses them
            far = np.where(withheld, np.abs(checks.residual) > STILL_GROSS, checks.set_aside & calm)
            far = far[columns] & ((prediction.error != 0) | withheld[columns])
            # A baseline may size the same error at twice what the fit does.
            most = (2 * np.abs(error) + STILL_GROSS * checks.expected.margin / Z95)[columns]
            kept_out = np.nan_to_num(error[columns]) * far / self._gauges.scale
            prediction = replace(prediction, error=kept_out, most_error=most)
        checks.set_aside[withheld] = True
        self.source.expect(time, prediction if len(columns) else None)
        return estimate

    def export(self) -> Saved:
        judged = self._judge.save() if self._judge else {}
        arrays = {key: value for key, value in judged.items() if isinstance(value, np.ndarray)}
        facts = np.array(json.dumps({key: value for key, value in judged.items() if key not in arrays}))
        own = {"facts": facts, "last": np.array(self._last), "step": np.array(self.source.pace.step)}
        return dict(self._export()) | nest("residuals", self.source.save()) | nest("judge", arrays | own)

    def restore(self, saved: Saved) -> None:
        self._restore(saved)
        self.source = self._new_source(int(saved.get("judge/step", self.source.pace.step)))
        if residuals := part(saved, "residuals"):
            self.source.restore(residuals)
        self._restore_judge(saved)

    @abstractmethod
    def _fit(
        self, time: int, values: Floats, placed: Sequence[tuple[str, float]], learn: bool
    ) -> tuple[Estimate, Prediction | None]:
        """Also sets the source's `conditions`. The prediction's `error` is 1 for a gauge to blame."""

    @abstractmethod
    def _export(self) -> Saved: ...

    @abstractmethod
    def _restore(self, saved: Saved) -> None: ...

    def _new_source(self, step: int) -> ModelSource:
        pace = Pace(step, _WINDOW // step + 1, self._false_events)
        return ModelSource(self._gauges, self._places, pace, self._books)

    def _new_judge(self, saved: Saved) -> Judge:
        judge = Judge(self._meters, "UTC", self.source, dict(saved))
        judge.attach(self.source)
        judge.adopt(saved.get("causes", []))
        judge.resume(dict(saved))
        return judge

    def _restore_judge(self, saved: Saved) -> None:
        judged = part(saved, "judge")
        self._last = int(judged.get("last", 0))
        facts = json.loads(str(judged.get("facts", "{}")))
        self._judge = self._new_judge(judged | facts) if facts else None


def _is_placed(cause: Cause) -> bool:
    """The fit can shrink a leak to nothing by degrees. Anything else must be likely first."""
    direction = cause.direction
    return bool(direction.place) and (direction.origin is Origin.LEAK or direction.share >= LIKELY)


def _is_a_wrong_meter(cause: Cause) -> bool:
    """One that has a rival as likely is left to the fit, whose bounds allow for either."""
    direction = cause.direction
    doubted = bool(direction.rivals) and direction.share < LIKELY and cause.shape.kind not in CERTAIN
    return direction.origin is Origin.METER and cause.breach in (None, "") and not doubted
