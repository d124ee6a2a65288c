"""A small district: an inflow F, a pressure P that follows it, and a logger L on another inlet."""

import re
from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.inputs import Flush, SourceStatus, Tick
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.settings import FALSE_EVENTS, Clock
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.engine import Engine
from tests.feeding import START, connected, on_the_wall, readings, stored

STEP, ROWS = 15 * MINUTE, 96  # a day's
SETTINGS = on_the_wall(STEP, 5 * DAY)
SITE = [
    Meter("F", Quantity.FLOW, "L/s", 1e-3, source="s"),
    Meter("P", Quantity.PRESSURE, "m", 9806.65, source="s"),
    Meter("L", Quantity.FLOW, "L/s", 1e-3, source="s"),
]
F, P, L = range(3)
LEARNED = 6 * ROWS + 24  # 06:00, just after an upload


def time_of(row):
    return START + row * STEP


def district(rows=12 * ROWS):
    noise = np.random.default_rng(1).normal(size=(rows, 3))
    day = np.sin(2 * np.pi * np.arange(rows) / ROWS)
    flow = 20 + 6 * day + 0.3 * noise[:, 0]
    return np.column_stack([flow, 50 - 0.5 * flow + 0.03 * noise[:, 1], 10 + 3 * day + 0.15 * noise[:, 2]])


def daily(row, at=24):
    """The rows that a logger sends during this one."""
    return range(max(row - ROWS + 1, 0), row + 1) if row % ROWS == at else []


class Run:
    def __init__(self, site=SITE, settings=SETTINGS):
        self.site, self.settings, self.engine = site, settings, Engine(site, settings)
        self.values, self.row, self.changes, self.waits = district(), 0, [], set()
        self.step(*connected())

    def step(self, *inputs):
        results = self.engine.step(inputs)
        self.changes += results.changes
        return results

    def until(self, end, logger=daily, live=lambda row: [row]):
        for row in range(self.row, end):
            samples = [(meter, time_of(at), self.values[at, meter]) for at in live(row) for meter in (F, P)]
            samples += [(L, time_of(at), self.values[at, L]) for at in logger(row)]
            tick = time_of(row) if self.settings.clock is Clock.WALL else START + row
            rows = self.step(Tick(tick), *([readings(samples)] if samples else [])).rows
            self.waits |= set((row - (rows.time - START) // STEP).tolist())
        self.row = end
        return self

    def restarted(self, saved=None):
        """A copy that has seen no event yet."""
        run = Run(self.site, self.settings)
        run.engine, run.row = Engine(self.site, self.settings, stored(saved or self.engine.save())), self.row
        return run

    @property
    def events(self):
        return list({event.id: event for event in self.changes}.values())


@pytest.fixture(scope="module")
def learned():
    run = Run().until(LEARNED + 1)
    assert run.engine.snapshot().learned == 1
    assert not run.engine.snapshot().events
    return run


@pytest.fixture
def run(learned):
    return learned.restarted()


def test_a_daily_logger_is_missed_only_until_its_first_upload(learned):
    (event,) = learned.events
    assert (event.finding.kind, event.finding.meters) == ("no_data", ("L",))
    assert event.cleared <= time_of(26)
    snapshot = learned.engine.snapshot()
    assert snapshot.late == ("L",)
    assert snapshot.measured[L] == pytest.approx(learned.values[LEARNED, L] / 1000)
    assert snapshot.lower[L] < snapshot.measured[L] * 1.01 < snapshot.upper[L] * 1.02
    assert not snapshot.rejected


@pytest.mark.parametrize("order", [1, -1])
def test_a_burst_at_two_is_raised_by_the_upload_at_six_and_live_tags_never_wait(run, order):
    run.values[7 * ROWS + 8 :, L] += 4
    run.until(LEARNED + ROWS + 1, lambda row: daily(row)[::order])
    (event,) = run.events
    assert (event.finding.kind, event.finding.meters) == ("leak", ("L",))
    assert (event.finding.start, event.raised) == (START + 7 * DAY + 2 * HOUR, START + 7 * DAY + 6 * HOUR)
    assert run.waits == {0}


@pytest.mark.parametrize(
    ("reporting", "clock"), [(Reporting.ON_CHANGE, Clock.WALL), (Reporting.PERIODIC, Clock.DATA)]
)
def test_so_it_is_over_a_subscription_and_in_play_back(reporting, clock):
    run = Run([replace(meter, reporting=reporting) for meter in SITE], replace(SETTINGS, clock=clock))
    run.values[7 * ROWS + 8 :, L] += 4
    event = run.until(LEARNED + ROWS + 1).events[-1]
    assert [event.finding.kind for event in run.events] == ["no_data", "leak"]
    assert (event.finding.start, event.raised) == (START + 7 * DAY + 2 * HOUR, START + 7 * DAY + 6 * HOUR)


@pytest.mark.parametrize(("group", "hour"), [("", 6), ("east", 18)])
def test_a_logger_waits_for_one_that_uploads_at_other_hours_only_in_its_own_group(group, hour):
    run = Run([SITE[F], SITE[P], replace(SITE[L], group=group), replace(SITE[L], tag="M", group=group)])
    run.values[7 * ROWS + 8 :, L] += 4
    other = district()[::-1, L]
    for row in range(8 * ROWS):
        if rows := daily(row, 72):
            run.step(Tick(time_of(row)), readings([(3, time_of(at), other[at]) for at in rows]))
        run.until(row + 1)
    (event,) = run.engine.snapshot().events
    assert (event.finding.meters[0], event.finding.start) == ("L", START + 7 * DAY + 2 * HOUR)
    assert event.raised == START + 7 * DAY + hour * HOUR


def test_the_live_meters_and_every_lane_of_late_loggers_share_one_budget():
    loggers = [replace(SITE[L], tag=f"L{number}", group=f"zone{number}") for number in range(4)]
    run = Run([SITE[F], SITE[P], *loggers])
    for row in range(LEARNED + 1):
        if rows := daily(row):
            others = [(L + n, time_of(at), run.values[at + n, L]) for n in (1, 2, 3) for at in rows]
            run.step(Tick(time_of(row)), readings(others))
        run.until(row + 1)
    for engine in (run.engine, run.restarted().engine):
        detectors = engine._detectors()
        shares = [group.pace.false_events for each in detectors for group in each._baselines.groups.values()]
        assert (len(detectors), sum(shares)) == (5, pytest.approx(FALSE_EVENTS))


def test_a_logger_that_was_learned_from_a_file_is_judged_from_its_first_upload():
    run = Run(settings=replace(SETTINGS, clock=Clock.DATA)).until(LEARNED + 1, lambda row: [row])
    run.settings = SETTINGS
    run = run.restarted()
    run.values[7 * ROWS + 8 :, L] += 4
    event = run.until(LEARNED + ROWS + 1).events[-1]
    assert (event.finding.kind, event.finding.start) == ("leak", START + 7 * DAY + 2 * HOUR)


def test_a_replay_of_the_same_readings_finds_the_same_burst():
    values = district(LEARNED + ROWS)
    values[7 * ROWS + 8 :, L] += 4
    engine = Engine(SITE, replace(SETTINGS, clock=Clock.DATA))
    samples = [(meter, time_of(row), value) for (row, meter), value in np.ndenumerate(values)]
    event = engine.step([*connected(), readings(samples), Flush()]).changes[-1]
    assert engine.snapshot().events == (event,)
    assert (event.finding.meters[0], event.finding.start) == ("L", START + 7 * DAY + 2 * HOUR)


def test_a_missed_upload_is_no_data_and_is_analysed_when_it_comes(run):
    run.values[7 * ROWS + 8 :, L] += 4
    (missed,) = run.until(LEARNED + 2 * ROWS, lambda row: []).events
    assert (missed.finding.kind, missed.finding.start) == ("no_data", time_of(LEARNED))
    assert time_of(LEARNED + ROWS) < missed.raised < time_of(LEARNED + 2 * ROWS)
    assert np.isnan(run.engine.snapshot().estimate[L])
    run.until(LEARNED + 2 * ROWS + 4, lambda row: range(LEARNED + 1, row + 1) if daily(row) else [])
    (burst,) = run.engine.snapshot().events
    assert (burst.finding.kind, burst.finding.start) == ("leak", time_of(7 * ROWS + 8))


def test_an_upload_sent_twice_changes_nothing(run):
    run.until(LEARNED + 20, lambda row: daily(LEARNED) if row == LEARNED + 5 else [])
    assert not run.events
    assert run.engine.snapshot().rejected == {("s", "duplicate"): ROWS}


def test_a_logger_that_calls_in_often_for_a_while_keeps_its_baseline(run):
    run.values[LEARNED + 30 :, L] += 4
    (event,) = run.until(LEARNED + 40, lambda row: [row]).events
    assert event.finding.start == time_of(LEARNED + 30)
    assert event.raised <= time_of(LEARNED + 33)


def test_the_back_fill_of_an_outage_is_judged_in_its_own_rows(run):
    first, back = LEARNED + 10, LEARNED + 50
    run.values[first + 8 : first + 20, P] += 2
    run.until(first).step(SourceStatus("s", False, time_of(first)))
    run.until(back, live=lambda row: []).step(SourceStatus("s", True, time_of(back)))
    run.until(back + 1).until(
        back + 9, live=lambda row: [row, *range(first, back)][: 99 if row == back + 1 else 1]
    )
    outage, fault = run.events
    assert outage.finding.kind == "no_data"
    assert ("P" in fault.finding.meters, fault.finding.start) == (True, time_of(first + 8))
    assert time_of(back) < fault.raised <= fault.cleared
    assert run.engine.snapshot().late == ("L",)
    assert not run.engine.snapshot().events


def test_a_source_whose_clock_falls_behind_stays_watched_and_is_missed_when_it_stops(run):
    def behind(row):
        return [row - 8]

    run.values[LEARNED + 40 :, P] += 2
    (fault,) = (event for event in run.until(LEARNED + 60, live=behind).events if event.cleared is None)
    assert ("P" in fault.finding.meters, fault.finding.start) == (True, time_of(LEARNED + 40))
    assert fault.raised <= time_of(LEARNED + 51)  # it does not wait for the logger
    run.until(LEARNED + 75, live=lambda row: [])
    assert (run.events[-1].finding.kind, run.events[-1].finding.meters) == ("no_data", ("F", "P"))


def rounded(events):
    """A sum's last digits depend on how its rows were batched."""
    return [re.sub(r"\d+\.\d{9,}", lambda number: f"{float(number[0]):.9g}", repr(e)) for e in events]


def test_restoring_at_any_time_gives_the_same_events(run, learned):
    again = learned.restarted()
    for each in (run, again):
        each.values[7 * ROWS + 8 :, L] += 4
        each.values[LEARNED + 20 : LEARNED + 50, P] += 2
    run.until(LEARNED + 2 * ROWS + 1)
    for row in range(LEARNED + 2, run.row + 1, 7):
        again.until(row)
        again.engine = Engine(SITE, SETTINGS, stored(again.engine.save()))
    assert len(run.events) == 2
    assert rounded(again.until(run.row).changes) == rounded(run.changes)


def test_events_that_nothing_would_clear_are_cleared_after_a_restart(run):
    (missed,) = run.until(LEARNED + 20, live=lambda row: []).events
    saved = {key: value for key, value in run.engine.save().items() if not key.startswith("window/")}
    for engine in (Engine(SITE, SETTINGS, saved), Engine(SITE[2:], SETTINGS, run.engine.save())):
        (cleared,) = engine.step([Tick(time_of(run.row))]).changes
        assert (cleared.id, cleared.state) == (missed.id, "cleared")
