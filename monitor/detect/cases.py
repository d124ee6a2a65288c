"""One cause of trouble in a group, from its first sign until it ends."""

from dataclasses import dataclass, field

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.blame import Sign
from monitor.detect.horizons import SINGLE, Trace
from monitor.detect.pace import Pace
from monitor.detect.recent import Recent
from monitor.detect.scan import Scan, scan
from monitor.domain.arrays import Bools, Floats
from monitor.domain.findings import Finding, Kind

ODDS = 2.0
CLEAR = 0.6  # of the threshold that raises


@dataclass(slots=True)
class Shift:
    """A lasting change in the water. It is taken off the readings, so they are watched and learned from again."""

    amount: Floats  # for each of the case's meters
    wander: float  # of the first meter's slow level, in the usual way of things
    since: int  # a row's number


@dataclass(slots=True, eq=False)
class Case:
    """Until it proves to be a shift, its meters are set aside, and are watched only for the trouble's end."""

    cause: str
    meters: list[int]
    sign: Sign
    onset: int  # rows' numbers
    raised: int
    start: int  # the onset's time
    reference: Floats  # the slow level before the onset
    review_at: int = 0
    confirmed: bool = False
    new_normal: bool = False  # no fault and no leak explains it, so the baseline learns it
    aftermath: bool = False  # of an earlier shift, and so no event of its own
    finding: Finding | None = None
    told: Finding | None = None
    shift: Shift | None = None
    leak: tuple[int, float] | None = None  # the inlet, and the extra flow there
    turned: tuple[int, bool] | None = None  # a switch's column, and the state that it took out of turn
    trace: Trace | None = None
    strength: Floats = field(default_factory=lambda: np.zeros(0))  # each test's usual score in this case
    troubled_since: int = 0  # the onset, or that of the earlier cases of which this is a relapse
    patience: int = 0  # the quiet rows that end it
    quiet: float = 0.0
    last_loud: int = 0
    loud_states: set[tuple[int, bool]] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Probe:
    """How a case's meters would fare on new rows if they were trusted."""

    found: Scan
    tests: Floats  # rows by tests
    score: Floats
    loud: Bools
    quiet: Floats  # the count so far
    states: Bools
    attention: int | None  # the first row at which the case is confirmed or ends


def probe(case: Case, baseline: Baseline, recent: Recent, without: Scan, pace: Pace) -> Probe:
    """`without` is the scan of the same rows with the meters set aside."""
    first = without.first
    values = recent.restore(recent.trusted.copy(), case.onset, case.meters)
    found = scan(baseline, recent, values, first, case.trace, case.reference)
    rows, switches = recent.since(first), baseline.design.switches
    tests = found.tests[..., case.meters].max(axis=(2, 3))
    states = switches.states(values[rows])

    # A plain fault is over as soon as single rows say so. A faint one shows only in the longer means.
    plain = np.flatnonzero(case.strength >= 1)
    needed = (
        int(plain[0] if len(plain) else np.argmax(case.strength)) if len(case.strength) else case.sign.test
    )
    score = np.maximum(
        tests[:, : needed + 1].max(axis=1),
        found.out_of_turn[:, np.isin(baseline.rules.trigger, case.meters)].max(axis=1, initial=0.0),
    )
    loud = (score >= CLEAR) | (found.stuck[:, case.meters] >= 1).any(axis=1)
    if case.finding is not None and case.finding.kind is Kind.FROZEN:
        loud |= recent.raw[rows, case.meters[0]] == recent.raw[np.arange(rows.start, rows.stop) - 1, case.meters[0]]
    if case.turned is not None and case.turned[0] in switches.column and first <= case.raised + pace.refit:
        loud |= np.logical_and.accumulate(
            states[:, list(switches.column).index(case.turned[0])] == case.turned[1]
        )

    # A pump's meter cannot show its fault while the pump rests.
    telling = np.ones(len(loud), bool)
    for position in np.flatnonzero(np.isin(switches.column, case.meters)):
        seen = [(int(switches.column[position]), state) in case.loud_states for state in (False, True)]
        if any(seen):
            telling &= np.array(seen)[states[:, position].astype(int)]
    diagnosed = case.finding is not None and case.finding.kind is not Kind.INCONSISTENT
    credit = np.where(telling, 1.0, case.patience / (4 * pace.recent if diagnosed else pace.refit)) * np.isfinite(
        values[rows, case.meters[0]]
    )
    if case.leak is not None:  # it hides in the day's demand, so a row counts by the odds that it gives against it
        inlet, size = case.leak
        excess = values[rows, inlet] - without.residuals.expected[:, inlet]
        credit *= np.nan_to_num(size * (size / 2 - excess) / (ODDS * without.residuals.sd[:, inlet] ** 2)).clip(-1, 1)
        credit += case.patience / (2 * pace.recent)
    total = np.cumsum(credit * ~loud) + case.quiet
    quiet = total - _floor_so_far(total, loud)
    decisive = (quiet >= case.patience) | ((not case.confirmed) & (tests[:, SINGLE] >= CLEAR))
    return Probe(
        found, tests, score, loud, quiet, states, int(np.argmax(decisive)) if decisive.any() else None
    )


def _floor_so_far(total: Floats, resets: Bools) -> Floats:
    """The least of a running total since its last reset, so that what stands above it never falls below zero."""
    run = np.cumsum(resets) * (np.ptp(total) + abs(total[0]) + 1)
    floor: Floats = np.minimum.accumulate(np.minimum(total - run, np.where(run > 0, np.inf, 0.0))) + run
    return floor


def absorb(case: Case, seen: Probe, baseline: Baseline, count: int) -> None:
    """Take in the probe's first `count` rows."""
    loud = np.flatnonzero(seen.loud[:count])
    case.trace, case.quiet = seen.found.traces.at(count - 1), float(seen.quiet[count - 1])
    columns = baseline.design.switches.column.tolist()
    if len(loud):
        case.last_loud = seen.found.first + int(loud[-1])
        for state in np.unique(seen.states[loud], axis=0).tolist():
            case.loud_states.update(zip(columns, state, strict=True))
    if case.turned is not None and case.turned[0] in columns:
        if (seen.states[:count, columns.index(case.turned[0])] != case.turned[1]).any():
            case.turned = None


def gauge(case: Case, baseline: Baseline, recent: Recent, pace: Pace) -> None:
    """Measure afresh how plainly the case shows, as its meters or its evidence have changed."""
    values = recent.restore(recent.trusted.copy(), case.onset, case.meters)
    found = scan(baseline, recent, values, reference=case.reference)
    tests = found.tests[..., case.meters].max(axis=(2, 3))
    shown = slice(max(case.raised - found.first, 0), max(case.last_loud - found.first, 0) + 1)
    case.strength = np.minimum(tests[shown], 2.0).mean(axis=0)
    case.trace = found.traces.at(-1)
    states = baseline.design.switches.states(values[recent.since(case.raised)][:1])
    if not case.loud_states:
        case.loud_states.update(
            zip(baseline.design.switches.column.tolist(), states[0].tolist(), strict=True)
        )
