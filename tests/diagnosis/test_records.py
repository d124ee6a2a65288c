"""What an event says: its times, the readings that it quotes, and what is left of it once it has cleared."""

import pytest

from monitor.diagnosis.wording import last_word
from monitor.domain.findings import Finding, Kind, Resolution
from monitor.domain.times import format_local
from monitor.events.tracker import Tracker
from simulators.faults import Fault, inject
from tests.baseline.plant import METERS, STEP, TAGS, day, plant, run

ONSET, END = day(15.25), day(16.25)


def faulty(*faults, seed=0):
    time, readings = plant(17, seed)
    return run(time, inject(time, readings, TAGS, faults))


@pytest.mark.parametrize(("tag", "code"), [("P2", 65535), ("WEST", -9999)])
def test_a_meter_at_an_error_code_from_the_start_is_raised_once_learning_is_over(tag, code):
    [event] = faulty(Fault("out_of_range", tag, day(0), None, code)).events
    assert (event.finding.kind, event.finding.meters, event.cleared) == ("out_of_range", (tag,), None)
    assert event.finding.start <= event.raised <= day(14) + 3 * STEP
    assert f" {code} " in event.finding.summary


@pytest.mark.parametrize("tag", ["P1", "P4", "WEST", "TANK"])
@pytest.mark.parametrize(("kind", "size"), [("frozen", None), ("out_of_range", 9999.0)])
def test_a_dead_meter_is_dated_within_three_rows_and_never_after_it_was_raised(tag, kind, size):
    result = faulty(Fault(kind, tag, ONSET, None, size))
    [event] = result.events
    assert (event.finding.kind, event.finding.meters) == (kind, (tag,))
    assert abs(event.finding.start - ONSET) <= 3 * STEP
    assert all(report.finding.start <= event.raised for report in result.judged.reports)


@pytest.mark.parametrize("tag", ["P2", "EAST"])
def test_a_summary_quotes_a_code_exactly_in_the_meters_own_unit_and_says_when(tag):
    [event] = faulty(Fault("out_of_range", tag, ONSET, None, 32767.0)).events
    assert f" 32767 {METERS[TAGS.index(tag)].unit} " in event.finding.summary
    assert format_local(ONSET, "UTC") in event.finding.summary


@pytest.mark.parametrize(("size", "side"), [(2.0, "too high"), (-2.0, "too low")])
def test_the_size_and_the_summary_agree_in_sign(size, side):
    [event] = faulty(Fault("bias", "P2", ONSET, None, size)).events
    assert event.finding.size == pytest.approx(size, rel=0.1)
    assert side in event.finding.summary


@pytest.mark.parametrize(
    ("kind", "size"),
    [("bias", 2.0), ("scale", 1.3), ("frozen", None), ("out_of_range", 32767.0), ("leak", 5.0)],
)
def test_an_event_that_clears_keeps_its_diagnosis_and_gains_an_end_and_an_outcome(kind, size):
    if kind == "leak":
        result = run(*plant(17, leak=lambda time: size * ((time >= ONSET) & (time < END))))
    else:
        result = faulty(Fault(kind, "WEST", ONSET, END, size))
    *_, standing, cleared = filter(None, map(Tracker().apply, result.judged.reports))
    before, after = standing.finding, cleared.finding
    assert result.events == [cleared]
    assert (before.kind, before.end, standing.outcome) == (kind, None, None)
    assert (after.kind, after.meters, after.severity) == (kind, before.meters, before.severity)
    assert after.confidence >= 0.6
    assert kind not in ("bias", "leak") or after.size == pytest.approx(size, rel=0.2)
    assert cleared.outcome == "ended"
    assert abs(after.end - END) <= 3 * STEP
    assert after.end <= cleared.cleared


def test_a_bias_that_grows_in_a_step_stays_one_open_event():
    [event] = faulty(Fault("bias", "P2", ONSET, None, 2.0), Fault("bias", "P2", END, None, 4.0)).events
    assert (event.finding.kind, event.cleared) == ("bias", None)
    assert event.finding.size == pytest.approx(6, rel=0.1)


def test_a_withdrawn_diagnosis_accuses_no_meter():
    accused = Finding(Kind.BIAS, day(15), "P2 reads 1 m too high.", meters=("P2",), confidence=0.9)
    withdrawn, ended = (
        last_word(accused, day(16), each) for each in (Resolution.WITHDRAWN, Resolution.ENDED)
    )
    assert (withdrawn.kind, withdrawn.confidence, withdrawn.end) == (Kind.INCONSISTENT, 0, None)
    assert "too high" not in withdrawn.summary
    assert (ended.kind, ended.summary, ended.end) == (Kind.BIAS, accused.summary, day(16))
