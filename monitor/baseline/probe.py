"""Whether a case is over: how its meters would fare on new rows if they were trusted."""

from dataclasses import dataclass

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.cases import Case
from monitor.baseline.horizons import SINGLE
from monitor.baseline.layout import VIRTUAL
from monitor.baseline.pace import Pace
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.scan import Scan, scan
from monitor.baseline.switches import HALFWAY
from monitor.domain.arrays import Bools, Floats
from monitor.domain.findings import Kind

_CLEAR = 0.5  # of the threshold that raises
_PLAIN = 0.8  # the usual score from which a test can tell that a case is over
_LIKE_ROWS = 2.0  # that count as one, in the odds against a leak


@dataclass(frozen=True, slots=True)
class Probe:
    found: Scan
    score: Floats
    loud: Bools
    quiet: Floats  # the count so far
    confirms: Bools
    shows: Bools  # in the row itself, and not through its lags
    moved: Bools  # from the value that it was frozen at
    switches: dict[int, Bools]  # the states of those that matter to the case

    def first_decision(self, case: Case) -> list[int]:
        """The first row, if any, at which the case is confirmed or ends."""
        rows: list[int] = np.flatnonzero(
            (self.quiet >= case.needed_quiet) | (self.confirms & (not case.confirmed))
        ).tolist()
        return rows[:1]

    def absorb(self, case: Case, count: int) -> None:
        """Take in the first `count` rows."""
        loud = np.flatnonzero(self.loud[:count])
        case.trace, case.quiet = self.found.traces.at(count - 1), float(self.quiet[count - 1])
        case.confirmed |= bool(self.confirms[count - 1])
        if self.moved[count - 1]:
            case.frozen_at = None
        if len(loud):
            case.last_loud = self.found.first + int(loud[-1])
        for switch, states in self.switches.items():
            if switch == case.meters[0]:
                case.loud_states.update(states[:count][self.shows[:count]].tolist())
            if (
                case.turned is not None
                and case.turned[0] == switch
                and (states[:count] != case.turned[1]).any()
            ):
                case.turned = None


def probe(case: Case, baseline: Baseline, recent: Quarantine, without: Scan, pace: Pace) -> Probe:
    """`without` is the scan of the same rows with the meters set aside."""
    # A lone spike must not confirm itself by being the next row's last value.
    aside = recent.trusting(case.onset if case.confirmed else case.raised + 1, case.meters)
    found = scan(baseline, recent, aside, without.first, case.trace, case.reference)
    rows, lead = recent.since(found.first), case.meters[0]
    values, own = recent.trusted(rows, aside), found.tests(slice(None), case.meters)
    tests = own.max(axis=(2, 3)).T
    switches = _switches(case, baseline, values, without.residuals.expected)

    # A plain fault is over as soon as single rows say so. A faint one shows only in the longer means.
    needed = int(np.argmax(np.minimum(case.strength, _PLAIN))) if len(case.strength) else SINGLE
    broken = found.out_of_turn[:, np.isin(baseline.rules.trigger, case.meters)]
    score = np.hstack([tests[:, : needed + 1], broken]).max(axis=1)
    loud = (score >= _CLEAR) | (found.stuck[:, case.meters] >= 1).any(axis=1)
    moved = np.logical_or.accumulate(np.abs(recent.raw[rows, lead] - (case.frozen_at or 0.0)) > 0)
    loud |= ~moved & (case.frozen_at is not None)
    if case.turned is not None and case.turned[0] in switches:
        lately = found.first + np.arange(len(loud)) <= case.raised + pace.refit
        loud |= np.logical_and.accumulate(switches[case.turned[0]] == case.turned[1]) & lately

    shows = own[SINGLE, :, VIRTUAL].max(axis=1) >= _CLEAR
    credit = _credit(case, switches, shows, pace) * np.isfinite(values[:, lead])
    # A leak hides in the day's demand, so a row counts by the odds that it gives against it.
    if case.leak is not None:
        inlet, size = case.leak
        excess, sd = (
            values[:, inlet] - without.residuals.expected[:, inlet],
            without.residuals.sd[:, inlet],
        )
        credit *= np.nan_to_num(size * (size / 2 - excess) / (_LIKE_ROWS * sd**2)).clip(-1, 1)
        credit += case.patience / (2 * pace.recent)
    return Probe(
        found,
        score,
        loud,
        _count_quiet(case.quiet, credit, loud),
        tests[:, SINGLE] >= _CLEAR,
        shows,
        moved,
        switches,
    )


def gauge(case: Case, baseline: Baseline, recent: Quarantine) -> None:
    """Measure afresh how plainly the case shows, as its meters or its evidence have changed."""
    found = scan(baseline, recent, recent.trusting(case.onset, case.meters), reference=case.reference)
    shown = slice(max(case.raised - found.first, 0), max(case.last_loud - found.first, 0) + 1)
    case.strength = np.minimum(found.tests(shown, case.meters).max(axis=(2, 3)), 2.0).mean(
        axis=1, dtype=float
    )
    case.trace = found.traces.at(-1)


def _switches(case: Case, baseline: Baseline, values: Floats, expected: Floats) -> dict[int, Bools]:
    """One that is set aside is taken to be where the other meters say."""
    switches, wanted = baseline.design.switches, {*case.meters, case.turned and case.turned[0]}
    believed = np.where(np.isin(np.arange(values.shape[1]), case.meters), HALFWAY * expected, values)
    columns = zip(switches.column.tolist(), switches.states(believed).T, strict=True)
    return {switch: states for switch, states in columns if switch in wanted}


def _credit(case: Case, switches: dict[int, Bools], shows: Bools, pace: Pace) -> Floats:
    """A pump's meter cannot show its fault while the pump rests, so those rows count for little."""
    telling, ever = np.ones(len(shows), bool), np.logical_or.accumulate(shows) | bool(case.loud_states)
    if (states := switches.get(case.meters[0])) is not None:
        for state in (False, True):
            shown = np.logical_or.accumulate(shows & (states == state)) | (state in case.loud_states)
            telling &= shown | (states != state) | ~ever
    return np.where(
        telling, 1.0, case.patience / (pace.refit if case.kind is Kind.INCONSISTENT else 4 * pace.recent)
    )


def _count_quiet(count: float, credit: Floats, loud: Bools) -> Floats:
    counts = []
    for gain, reset in zip(credit.tolist(), loud.tolist(), strict=True):
        count = 0.0 if reset else max(count + gain, 0.0)
        counts.append(count)
    return np.array(counts)
