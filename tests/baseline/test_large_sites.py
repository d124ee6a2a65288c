"""Many groups: how they are found, fitted in turn, and copied one at a time."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.baseline import grouping, site
from monitor.baseline.grouping import find_groups, seat
from monitor.domain.meters import Meter
from monitor.domain.times import DAY
from monitor.engine.detector import Detector, budget
from monitor.window.rolling import RollingMatrix
from tests.baseline.plant import METERS, PER_DAY, SETTINGS, events_of, plant, rows_of
from tests.feeding import stored

SHORT, LEARNED = replace(SETTINGS, learn=3 * DAY), 3 * PER_DAY
SITE = [replace(each, tag=f"{each.tag}-{name}", group=name) for name in "ABCDE" for each in METERS]


@pytest.fixture
def rows(monkeypatch):
    """The last group has a fault from before its turn, and the second row after learning is empty."""
    monkeypatch.setattr(site, "FITS_A_ROW", 2)
    # Three days do not show the pump running at night, and with other seeds its first such run is an event.
    readings = np.hstack([plant(3.3, seed)[1] for seed in (0, 2, 5, 6, 10)])
    readings[LEARNED:, -6] += 3
    readings[LEARNED + 1] = np.nan
    return plant(3.3)[0], readings


def districts(count, size, rows=400):
    """Each follows three demands of its own, and one that all share. Their meters are shuffled."""
    random = np.random.default_rng(0)
    own = [random.normal(size=(rows, 3)) @ random.uniform(size=(3, size)) for _ in range(count)]
    values = np.hstack(own) + random.normal(0, 3, (rows, 1)) + random.normal(0, 0.05, (rows, count * size))
    order, number = random.permutation(count * size), np.arange(rows)
    values = values[:, order].astype(np.float32)
    return RollingMatrix(number, number, number >= 0, values, np.isfinite(values)), order // size


def gist(reports):
    return [(each.time, each.finding.kind, each.finding.meters, each.finding.start) for each in reports]


def test_first_fits_take_turns_by_rows_however_the_rows_come(rows):
    time, readings = rows
    whole = Detector(SITE, SHORT).judge(rows_of(time, readings, SITE))
    assert (np.isfinite(whole.estimate[:, ::10]).argmax(axis=0) - LEARNED).tolist() == [0, 0, 2, 2, 3]
    assert events_of(whole.reports)[0].finding.meters[0] == "P2-E"

    detector, estimates, learned = Detector(SITE, SHORT), [], []
    for part in np.split(np.arange(len(time)), LEARNED + np.arange(4)):
        estimates.append(detector.judge(rows_of(time[part], readings[part], SITE)).estimate)
        detector = Detector(SITE, SHORT, stored(detector.save()))
        learned.append(detector.learned == 1)
    np.testing.assert_allclose(np.concatenate(estimates), whole.estimate, rtol=1e-6)
    assert learned == [False, False, False, True, True]


def test_a_copy_of_one_group_finds_what_the_whole_would_and_leaves_it_alone(rows):
    (time, readings), detector = rows, Detector(SITE, SHORT)
    readings[LEARNED : LEARNED + 9, -6] -= 3
    detector.judge(rows_of(time[: LEARNED + 9], readings[: LEARNED + 9], SITE))
    rest = rows_of(time[LEARNED + 9 :], readings[LEARNED + 9 :], SITE)
    [(columns, alone)] = detector.copies(np.array([42, 44]))
    reports = alone.judge(replace(rest, values=rest.values[:, columns])).reports
    assert not detector.standing
    whole = detector.judge(rest).reports
    assert gist(reports) == gist(whole) != []
    # A copy starts with no rows, so its first has no lags.
    assert [each.finding.size for each in reports] == pytest.approx(
        [each.finding.size for each in whole], 0.01
    )


def test_districts_are_found_among_more_meters_than_are_compared_at_once(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_COMPARED", 200)
    history, district = districts(16, 40)
    groups = find_groups([Meter(f"M{at}") for at in range(640)], history).values()
    assert sorted(np.concatenate(list(groups))) == list(range(640))
    assert sum(np.bincount(district[members]).max() for members in groups) >= 0.97 * 640


def test_a_part_does_not_take_the_name_of_a_group_in_the_table():
    meters = [Meter(f"M{at}", group="A/1" if at < 5 else "A") for at in range(80)]
    groups = find_groups(meters, districts(2, 40)[0])
    assert groups["A/1"].tolist() == [0, 1, 2, 3, 4]
    assert sum(map(len, groups.values())) == 80


@pytest.mark.parametrize(
    ("sizes", "name"),
    [({"B": 1, "A/x": 1}, "A"), ({"A/1": 40, "A/2": 30}, "A/2"), ({"A": 64, "A/1": 64}, "A/2")],
)
def test_a_newcomer_joins_the_smallest_part_of_its_group_that_has_room(sizes, name):
    assert seat(Meter("M", group="A"), sizes) == name


def test_a_restored_site_keeps_no_residuals_of_its_earlier_rows():
    time, readings = plant(5)
    detector = Detector(METERS, SHORT)
    detector.judge(rows_of(time, readings))
    saved = {key: value for key, value in detector.save().items() if "/scans/" not in key}
    (judge,) = Detector(METERS, SHORT, saved)._judges.values()
    (scan,) = judge._scans.values()
    assert len(scan.source.rows) > len(scan.latest.z) == 1
    assert scan.latest.statistic.base is None


def test_a_meters_share_of_false_events_does_not_shrink_on_a_large_site_unless_a_ceiling_is_given():
    assert budget(SHORT, 40) > budget(SHORT, 1000) == budget(SHORT, 10_000) == 0.004
    assert budget(replace(SHORT, false_events=4.0), 10_000) == 0.0004
