"""Live, replayed and restarted runs are the same run."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.meters import Meter
from monitor.domain.times import DAY
from monitor.engine.detector import Detector
from simulators.faults import Fault, inject
from tests.baseline.plant import METERS, PER_DAY, SETTINGS, TAGS, day, events_of, plant, rows_of, run

SHORT = replace(SETTINGS, learn=7 * DAY)


@pytest.fixture(scope="module")
def eventful():
    time, readings = plant(16, leak=lambda time: 4.0 * ((time > day(8.3)) & (time < day(13))))
    faults = [Fault("scale", "PUMP", day(9), day(11), 1.5), Fault("frozen", "P3", day(12.2), day(14))]
    readings = inject(time, readings, TAGS, faults)
    readings[np.random.default_rng(0).random(readings.shape) < 0.01] = np.nan
    whole = run(time, readings, learn=SHORT.learn)
    assert len(whole.events) >= 3
    return time, readings, whole


def through_json(saved):
    arrays = {key: value.copy() for key, value in saved.items() if isinstance(value, np.ndarray)}
    assert all(array.dtype != object for array in arrays.values())
    return arrays | json.loads(
        json.dumps({k: v for k, v in saved.items() if k not in arrays}, allow_nan=False)
    )


@pytest.mark.parametrize(("longest", "restart"), [(3, False), (60, False), (150, True)])
def test_any_batching_and_any_restart_give_the_same_results(eventful, longest, restart):
    time, readings, whole = eventful
    cuts = np.cumsum(np.random.default_rng(longest).integers(1, longest, len(time)))
    detector, parts = Detector(METERS, SHORT), []
    for rows in np.split(np.arange(len(time)), cuts[cuts < len(time)]):
        parts.append(detector.judge(rows_of(time[rows], readings[rows])))
        if restart:
            detector = Detector(METERS, SHORT, through_json(detector.save()))
    assert events_of([report for part in parts for report in part.reports]) == [
        replace(event, finding=replace(event.finding, size=pytest.approx(event.finding.size)))
        for event in whole.events
    ]
    for name in ("score", "estimate", "upper"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole.judged, name), rtol=1e-6, atol=1e-9)


def test_a_column_that_never_reports_only_takes_its_share_of_the_false_events(eventful):
    time, readings, whole = eventful
    padded = run(
        time,
        np.insert(readings, 2, np.nan, axis=1),
        (*METERS[:2], Meter("X"), *METERS[2:]),
        learn=SHORT.learn,
        false_events=SHORT.ceiling(len(METERS)) * (len(METERS) + 1) / len(METERS),
    )
    np.testing.assert_allclose(padded.judged.score, whole.judged.score, rtol=1e-6)
    assert np.isnan(padded.judged.estimate[:, 2]).all()


@pytest.mark.parametrize("days", [3, 9])
def test_renaming_a_meter_keeps_the_others_learning_and_the_new_one_joins(days):
    time, readings = plant(18)
    readings = inject(time, readings, TAGS, [Fault("bias", "P2", day(10), None, 2.0)])
    cut = days * PER_DAY
    before = run(time[:cut], readings[:cut], learn=SHORT.learn)
    renamed = [replace(meter, tag="NEW") if meter.tag == "P3" else meter for meter in METERS][::-1]
    after = Detector(renamed, SHORT, before.detector.save()).judge(
        rows_of(time[cut:], readings[cut:, ::-1], renamed)
    )
    assert [event.finding.meters for event in events_of(after.reports)] == [("P2",)]
    assert np.isfinite(after.score[max(7 * PER_DAY - cut, 0) :]).all()
    new = after.estimate[:, [meter.tag for meter in renamed].index("NEW")]
    assert np.isnan(new[0])
    np.testing.assert_allclose(new[-PER_DAY:], readings[-PER_DAY:, TAGS.index("P3")], atol=1.0)


def test_a_longer_window_keeps_the_open_case_and_another_step_starts_again():
    time, readings = plant(12)
    readings = inject(time, readings, TAGS, [Fault("bias", "P2", day(9), None, 2.0)])
    first = run(time[:-PER_DAY], readings[:-PER_DAY], learn=3 * DAY)
    longer = Detector(METERS, replace(SHORT, window=60 * DAY), first.detector.save())
    assert longer.judge(rows_of(time[-PER_DAY:], readings[-PER_DAY:])).score.mean() > 1
    assert longer.standing >= first.detector.standing != set()
    assert Detector(METERS, replace(SHORT, step=2 * SHORT.step), first.detector.save()).learned == 0


def test_a_copy_goes_its_own_way(eventful):
    time, readings, whole = eventful
    cut = 8 * PER_DAY
    detector = run(time[:cut], readings[:cut], learn=SHORT.learn).detector
    assert copy.deepcopy(detector).judge(rows_of(time[cut:][:24], readings[cut:][:24] * 2)).reports
    np.testing.assert_allclose(
        detector.judge(rows_of(time[cut:], readings[cut:])).score, whole.judged.score[cut:]
    )
