"""Quiet and honest on clean data, however the history came."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.domain.meters import Meter
from monitor.domain.times import DAY, HOUR, SECOND
from monitor.engine.detector import Detector
from monitor.window.rolling import MOST_ROWS, RollingMatrix
from simulators.faults import Fault, inject
from simulators.town import generate_town
from tests.baseline.plant import METERS, PER_DAY, SETTINGS, START, STEP, TAGS, day, plant, rows_of, run


def coverage(result, readings, meters=METERS):
    values, judged = readings * [meter.to_si for meter in meters], result.judged
    return ((values >= judged.lower) & (values <= judged.upper))[np.isfinite(values + judged.lower)].mean()


def test_a_clean_town_is_quiet_and_its_bounds_hold_95_percent():
    town = generate_town(7)
    block = town.simulation(step=STEP).run(30 * DAY)
    result = run(block.time, block.readings, town.meters)
    assert 0.93 <= coverage(result, block.readings, town.meters) <= 0.98
    assert len(result.events) <= 1


def test_learning_rows_have_no_estimates_and_the_rest_have():
    result = run(*plant(15))
    assert np.isnan(result.judged.score[: 14 * PER_DAY]).all()
    assert np.isnan(result.judged.estimate[: 14 * PER_DAY]).all()
    assert np.isfinite(result.judged.estimate[14 * PER_DAY :]).all()


def test_the_weakest_direction_is_the_relation_that_holds_best():
    rng = np.random.default_rng(0)
    east, west, other = rng.normal(0, 5, (3, 600))
    readings = np.column_stack([east, west, east + west + rng.normal(0, 0.1, 600), other])
    result = run(START + STEP * np.arange(600), readings, [Meter(tag) for tag in "ABCD"], learn=5 * DAY)
    [view] = result.detector.views()
    np.testing.assert_allclose(view.weights, [0.25, 0.25, 0.5, 0], atol=0.03)
    assert view.eigenvalues[0] < 1e-3 < 0.5 < view.eigenvalues[3]


def test_holes_and_slow_meters_are_analysed_on_what_there_is():
    time, readings = plant(22)
    readings[np.random.default_rng(1).random(readings.shape) < 0.05] = np.nan
    readings[np.arange(len(time)) % 4 > 0, TAGS.index("P3")] = np.nan
    readings[(time > day(15)) & (time < day(18)), :3] = np.nan
    result = run(time, inject(time, readings, TAGS, [Fault("bias", "P3", day(21), None, 3.0)]))
    assert [event.finding.meters for event in result.events] == [("P3",)]
    assert np.isfinite(result.judged.estimate[14 * PER_DAY + 10 :]).all()
    assert 0.92 <= coverage(result, readings) <= 0.99


def test_a_gap_of_a_year_leaves_the_baseline_as_it_was():
    time, readings = plant(18)
    time = time + 364 * DAY * (time >= day(15))
    result = run(time, inject(time, readings, TAGS, [Fault("bias", "P2", day(381), None, 2.0)]))
    assert result.told == [("bias", "P2")]


def test_meters_slower_than_the_step_learn_in_the_time_asked_for():
    result = run(*plant(15), step=STEP // 15)
    assert np.isfinite(result.judged.score[14 * PER_DAY + 5 :]).all()
    assert result.events == []


def test_three_days_and_four_meters_are_enough():
    time, readings = plant(5)
    readings = inject(time, readings, TAGS, [Fault("bias", "P2", day(4), None, 2.0)])
    result = run(time, readings[:, [1, 3, 4, 6]], [METERS[column] for column in (1, 3, 4, 6)], learn=3 * DAY)
    assert result.told == [("bias", "P2")]


def test_a_stricter_ceiling_raises_the_thresholds():
    lax, strict = (np.nanmean(run(*plant(16), false_events=ceiling).judged.score) for ceiling in (100.0, 0.1))
    assert strict < 0.85 * lax


def test_the_thresholds_of_a_whole_window_are_kept_through_its_refits():
    time, readings = plant(60)
    detector, fits, limits = Detector(METERS, SETTINGS), set(), set()
    for start in range(0, len(time), PER_DAY):
        detector.judge(rows_of(time[start : start + PER_DAY], readings[start : start + PER_DAY]))
        if start >= 32 * PER_DAY:
            saved = detector.save()
            fits.add(saved["baseline/group0/learned_at"])
            limits.add(saved["baseline/group0/calibrated_at"])
    assert 2 <= len(limits) <= 3 < len(fits)


def test_a_tag_of_no_known_quantity_keeps_its_role_until_thresholds_are_set_again():
    time, readings = plant(15)
    bare = [Meter(tag) for tag in TAGS]
    detector = run(time, readings, bare).detector
    saved = detector.save()
    assert saved["baseline/group0/storage"][-1] == 1
    saved["baseline/group0/storage"] = np.zeros(len(bare))
    assert not Detector(bare, SETTINGS, saved)._baselines.groups["site"].habits.smooth.any()


def test_a_large_site_is_split_into_groups_of_related_meters():
    parts = [plant(16, seed)[1][:, :8] for seed in range(10)]
    time, order = plant(16)[0], np.random.default_rng(0).permutation(80)
    meters = [replace(meter, tag=f"{meter.tag}-{number}") for number in range(10) for meter in METERS[:8]]
    meters = [meters[column] for column in order]
    faults = [Fault("bias", "P2-5", day(15), None, 1.5)]
    result = run(
        time, inject(time, np.hstack(parts)[:, order], [meter.tag for meter in meters], faults), meters
    )
    assert result.told == [("bias", "P2-5")]
    assert max(len(view.tags) for view in result.detector.views()) <= 48


def test_the_rolling_matrix_keeps_to_its_window_in_fixed_memory():
    matrix = RollingMatrix.empty(1)
    for first in range(0, 300_000, 10_000):
        number = first + np.arange(10_000)
        new = RollingMatrix(
            number, number, number >= 0, number[:, None].astype(np.float32), number[:, None] >= 0
        )
        matrix = matrix.extended(new, 100_000)
        assert len(matrix) <= MOST_ROWS
    assert 200_000 <= matrix.number[0] < 201_000
    np.testing.assert_array_equal(matrix.follows[1:], np.diff(matrix.number) == 1)


@settings(max_examples=40)
@given(
    st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([SECOND, STEP, HOUR, DAY]), st.integers(1, 120)
)
@pytest.mark.filterwarnings("error")
def test_odd_data_never_breaks_it(seed, count, step, learn):
    rng, rows = np.random.default_rng(seed), 200
    kinds = [
        rng.standard_normal(rows) * 10.0 ** rng.integers(-9, 12),
        np.full(rows, rng.choice([0.0, 7.0])),
        rng.integers(0, 2, rows).astype(float),
        np.cumsum(rng.random(rows)),
        np.where(np.arange(rows) > rng.integers(rows), 1e14, 1.0),
    ]
    readings = np.column_stack([kinds[kind] for kind in rng.integers(len(kinds), size=count)])
    readings[rng.random(readings.shape) < rng.choice([0, 0.1, 0.8], count)] = np.nan
    time = START + step * np.cumsum(rng.choice([1, 1, 1, rng.choice([1, 2, 50])], rows))
    meters = [Meter(f"M{column}", rng.choice(METERS).quantity) for column in range(count)]
    judged = run(time, readings, meters, step=step, learn=learn * step).judged
    assert not np.isinf(judged.score).any()
    assert not (judged.lower > judged.upper).any()


def days_between_fits(readings):
    """From when the window is full. A fit shows as a change in the weakest direction."""
    time, detector, eigenvalues = plant(56)[0], Detector(METERS, SETTINGS), []
    for rows in np.split(np.arange(len(time)), 56):
        detector.judge(rows_of(time[rows], readings[rows]))
        eigenvalues += [view.eigenvalues[0] for view in detector.views()]
    return np.diff(np.flatnonzero(np.diff(eigenvalues[-25:]))).tolist()


def test_a_baseline_that_still_holds_is_kept_for_days_and_one_that_slips_is_fitted_daily():
    readings = plant(56)[1]
    assert max(days_between_fits(readings)) == 7
    readings[:, TAGS.index("P3")] += np.linspace(0, 0.4, len(readings))
    assert set(days_between_fits(readings)) == {1}
