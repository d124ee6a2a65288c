from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.districts import Figure
from monitor.domain.inputs import Readings, SourceStatus, Tick
from monitor.domain.meters import Reporting
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from monitor.runtime.worker.analysis import Analysis
from monitor.runtime.worker.wire import Bequeath, Configure, Look, Step
from tests.districts.flows import SETTINGS, flow, gauge, level, use
from tests.feeding import START, connected, on_the_wall, readings, stored

METERS = [
    replace(each, reporting=Reporting.PERIODIC)
    for each in (flow("A", "Low"), flow("B", "Low"), level("T", "Low", 50), gauge("P", "Low"))
]


def site(days):
    drawn, rng = use(days), np.random.default_rng(1)
    made = np.column_stack([0.6 * drawn + 1, 0.4 * drawn, 3 - drawn / 500, 50 - drawn / 2])
    return made + rng.normal(0, [0.03, 0.03, 0.001, 0.03], made.shape)


def feed(engine, values, first, last):
    row, meter = np.nonzero(np.isfinite(values[first:last]))
    return engine.step([Readings("s", meter, START + (first + row) * HOUR, values[first + row, meter])])


def started(meters=METERS, saved=None):
    engine = Engine(meters, replace(SETTINGS, learn=7 * DAY), saved)
    engine.step([SourceStatus("s", True, 0)])
    return engine


def test_any_batches_and_restarts_give_the_same_days_and_a_renamed_meter_keeps_them():
    values, meters = site(6), [replace(each, address=each.tag) for each in METERS]
    whole, engine, days = feed(started(meters), values, 0, 144).days, started(meters), []
    for first in range(0, 144, 7):
        days.append(feed(engine, values, first, first + 7).days)
        meters[0] = replace(meters[0], tag=f"A{first}")
        engine = Engine(meters, replace(SETTINGS, learn=7 * DAY), stored(engine.save()))
    assert len(whole.day) == 6
    assert np.array_equal(np.concatenate([each.figures for each in days if each]), whole.figures)
    assert np.array_equal(engine.snapshot().accounts.days.figures, whole.figures)


@pytest.mark.parametrize("fault", [np.nan, 999.0])
def test_a_silent_or_wrong_meter_is_filled_from_the_baselines_estimate(fault):
    values = site(14)
    true = values[:, :2].sum(1).reshape(14, 24).mean(1)
    values[10 * 24 + 5 :, 1] = fault
    figures = feed(started(), values, 0, len(values)).days.figures[..., 0]
    assert 1000 * figures[11:13, Figure.INFLOW] == pytest.approx(true[11:13], rel=0.03)
    assert figures[11:13, Figure.FILLED] == pytest.approx(0.36, abs=0.03)


def test_a_day_waits_for_a_logger_that_uploads_next_morning():
    values, engine = site(9), Engine(METERS[:2], on_the_wall(HOUR, 14 * DAY))
    engine.step(connected())
    for row in range(len(values)):
        upload = range(max(row - 23, 0), row + 1) if row % 24 == 6 else ()
        samples = [(0, row), *((1, each) for each in upload)]
        sent = readings([(meter, START + at * HOUR, values[at, meter]) for meter, at in samples])
        engine.step([sent, Tick(START + row * HOUR)])
    days = engine.snapshot().accounts.days
    assert days.day[-1] == START // DAY + 7
    true = values[:, :2].sum(1).reshape(9, 24).mean(1)
    assert 1000 * days.figures[3:, Figure.INFLOW, 0] == pytest.approx(true[3:8])


def test_the_worker_sends_the_accounts_only_when_they_have_changed():
    analysis, values = Analysis(Configure(tuple(METERS), SETTINGS)), site(2)

    def looked(first, last):
        rows = [
            (meter, START + at * HOUR, values[at, meter]) for at in range(first, last) for meter in range(4)
        ]
        analysis.answer(Step([SourceStatus("s", True, 0), readings(rows)]))
        view = analysis.answer(Look(has_accounts=True))
        assert b'mainswatch_district_known{district="Low"} 1' in view.series
        return view.snapshot.accounts and len(view.snapshot.accounts.days.day)

    assert [looked(0, 30), looked(30, 40), looked(40, 48)] == [1, None, 2]
    assert analysis.answer(Look()).snapshot.accounts


def test_a_worker_that_relearns_from_the_journal_keeps_the_days_before_it():
    values, settings = site(30), replace(SETTINGS, learn=60 * DAY)

    def inflows(analysis, first):
        rows = [
            (meter, START + at * HOUR, values[at, meter]) for at in range(first, 720) for meter in range(4)
        ]
        analysis.answer(Step([SourceStatus("s", True, 0), readings(rows)]))
        return analysis.answer(Look()).snapshot.accounts.days.figures[:, Figure.INFLOW, 0]

    live = Analysis(Configure(tuple(METERS), settings))
    whole = inflows(live, 0)
    understudy = Analysis(Configure(tuple(METERS), settings, live.answer(Bequeath())))
    assert len(whole) == 30
    assert inflows(understudy, 20 * 24 + 9) == pytest.approx(whole, rel=1e-4)
