"""A failure in one group's analysis costs no other group anything."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.baseline.group import Group
from monitor.domain.times import DAY
from tests.baseline.plant import METERS, PER_DAY, SETTINGS, day, events_of, plant, rows_of, run

SITE = [replace(each, tag=f"{each.tag}-{name}", group=name) for name in "AB" for each in METERS]
LEARN, CUT = SETTINGS.learn // 2, 9 * PER_DAY
A, B = slice(len(METERS)), slice(len(METERS), None)


@pytest.mark.parametrize("failures", [1, 3])
def test_one_groups_exception_leaves_the_others_their_history_and_their_events(monkeypatch, failures):
    time, readings = plant(11)[0], np.hstack([plant(11, seed)[1] for seed in range(2)])
    readings[time >= day(8), B.start + 4] += 2.0
    sound, first = run(time, readings, SITE, learn=LEARN), run(time[:CUT], readings[:CUT], SITE, learn=LEARN)
    residuals = Group.residuals

    def failing(group, *arguments):
        if group.name == "A":
            raise np.linalg.LinAlgError("Singular matrix")
        return residuals(group, *arguments)

    def judged(rows):
        return first.detector.judge(rows_of(time[rows], readings[rows], SITE))

    with monkeypatch.context() as patch:
        patch.setattr(Group, "residuals", failing)
        parts = [judged([row]) for row in range(CUT, CUT + failures)]
    parts.append(judged(slice(CUT + failures, None)))

    estimate = np.concatenate([part.estimate for part in parts])
    np.testing.assert_allclose(estimate[:, B], sound.judged.estimate[CUT:, B], rtol=1e-6)
    bias, failure = events_of([report for part in (first.judged, *parts) for report in part.reports])
    assert (bias.id, bias.finding.meters, bias.cleared) == (sound.events[0].id, ("P2-B",), None)
    assert (failure.finding.kind, failure.raised) == ("unobservable", time[CUT])
    assert failure.finding.meters == tuple(meter.tag for meter in SITE[A])
    # One failure costs the group its row. Another costs its history, and the event stays until it has one.
    if failures == 1:
        assert np.isfinite(estimate[1:, A]).all()
        assert failure.cleared >= failure.raised + DAY
    else:
        assert np.isnan(estimate[:, A]).all()
        assert failure.cleared is None
