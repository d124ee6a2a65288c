"""From each row's verdicts to findings that last: what is raised, when, and in what words."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import MeterChecks, Saved
from monitor.domain.times import HOUR, MINUTE
from monitor.domain.wording import amount, name_some
from monitor.network.parity import Screening

_ROWS = 3  # to raise or to clear, as well as the times below
_RAISE_AFTER, _CLEAR_AFTER, _REVISE_AFTER = 5 * MINUTE, HOUR, 6 * HOUR
_LEAK_FIRST = 15 * MINUTE  # what a leak could cause waits until the search has had two looks
_METER, _MISMATCH, _UNSEEN, _WITHDRAWN = (
    "network:meter:",
    "network:mismatch",
    "network:unseen",
    "network:withdrawn",
)
_NAMED = 20

Describe = Callable[[int, float], Finding]  # from the onset and the size


@dataclass(slots=True)
class _Latch:
    onset: int
    last_bad: int
    told: int = 0  # when it was last reported
    bad_rows: int = 0
    good_rows: int = 0
    is_open: int = 0
    accepted: int = 0
    size: float = 0.0
    told_size: float = 0.0


@dataclass(frozen=True, slots=True)
class Verdicts:
    values: Floats
    checks: MeterChecks
    screening: Screening
    columns: Ints  # where the meters that it screened are among the site's
    misfit: bool | None
    unseen: Sequence[str]  # nodes with customers, or states
    placing: bool = False  # a leak is being placed, so a misfit says nothing yet of the model
    excused: Sequence[int] = ()  # the columns whose misfit a leak may be causing


class Watch:
    def __init__(self, meters: Sequence[Meter], *, linear: bool) -> None:
        self._meters, self._linear = meters, linear
        self._columns = {_METER + meter.tag: column for column, meter in enumerate(meters) if meter.element}
        self._latches: dict[str, _Latch] = {}

    @property
    def mismatched(self) -> bool:
        return _MISMATCH in self._latches

    @property
    def mismatch_accepted(self) -> bool:
        return self.mismatched and bool(self._latches[_MISMATCH].accepted)

    def accept(self, cause: str) -> None:
        """It stays latched, so only a change in its size is reported. A wrong meter stays out of the fit."""
        if latch := self._latches.get(cause):
            latch.accepted, latch.told_size = 1, latch.size

    def withdrawn(self, time: int, reason: str) -> tuple[Report, ...]:
        summary = (
            f"No network estimate: {reason}. Check the statuses, settings and levels that the meters report."
        )
        return tuple(
            self._bad(time, _WITHDRAWN, 0.0, lambda onset, _: Finding(Kind.UNOBSERVABLE, onset, summary))
        )

    def judge(self, time: int, verdicts: Verdicts) -> tuple[Report, ...]:
        checks, reports = verdicts.checks, self._good(time, _WITHDRAWN)
        for cause in [cause for cause in self._latches if cause.startswith(_METER)]:
            if (column := self._columns.get(cause)) is None:  # it has left the meters table
                reports += [Report(time, cause, None)] if self._latches.pop(cause).is_open else []
            elif not checks.set_aside[column] and self._was_judged(verdicts, column):
                reports += self._good(time, cause)
        for column in np.flatnonzero(checks.set_aside).tolist():
            meter = self._meters[column]
            size = (verdicts.values[column] - checks.expected.estimate[column]) * meter.shown_per_si
            # Where the model does not fit, only a meter that is far out can be blamed.
            if column not in verdicts.excused and (not verdicts.misfit or abs(checks.residual[column]) > 50):
                describe = partial(self._inconsistent, verdicts, column)
                leak_alike = column in verdicts.columns[verdicts.screening.leak_alike]
                reports += self._bad(time, _METER + meter.tag, size, describe, leak_alike)
        if verdicts.misfit and not verdicts.placing:
            reports += self._bad(time, _MISMATCH, 0.0, partial(self._mismatch, verdicts), not self._linear)
        elif verdicts.misfit is not None:
            reports += self._good(time, _MISMATCH)
        if verdicts.unseen:
            reports += self._bad(
                time, _UNSEEN, len(verdicts.unseen), partial(self._unobservable, verdicts.unseen)
            )
        else:
            reports += self._good(time, _UNSEEN)
        return tuple(reports)

    def export(self) -> dict[str, NDArray[Any]]:
        rows = [astuple(latch) for latch in self._latches.values()]
        return {
            "finding.names": np.array(list(self._latches), dtype=str),
            "finding.counts": np.array([row[:-2] for row in rows], dtype=np.int64),
            "finding.sizes": np.array([row[-2:] for row in rows], dtype=float),
        }

    def restore(self, saved: Saved) -> None:
        parts = (saved[f"finding.{part}"].tolist() for part in ("names", "counts", "sizes"))
        self._latches = {cause: _Latch(*counts, *sizes) for cause, counts, sizes in zip(*parts, strict=True)}

    def _was_judged(self, verdicts: Verdicts, column: int) -> bool:
        is_status = self._meters[column].quantity is Quantity.STATUS and not self._linear
        return not np.isnan((verdicts.values if is_status else verdicts.checks.residual)[column])

    def _bad(
        self, time: int, cause: str, size: float, describe: Describe, leak_alike: bool = False
    ) -> list[Report]:
        latch = self._latches.setdefault(cause, _Latch(time, time))
        latch.bad_rows, latch.good_rows, latch.last_bad = latch.bad_rows + 1, 0, time
        latch.size += (float(size) - latch.size) / min(latch.bad_rows, 10)
        if latch.is_open:
            changed = abs(latch.size - latch.told_size) > abs(latch.told_size) / 2
            due = changed and (bool(latch.accepted) or time - latch.told >= _REVISE_AFTER)
        else:
            due = latch.bad_rows >= _ROWS and time - latch.onset >= (
                _LEAK_FIRST if leak_alike else _RAISE_AFTER
            )
        if not due:
            return []
        latch.onset = time if latch.accepted else latch.onset
        latch.is_open, latch.accepted, latch.told, latch.told_size = 1, 0, time, latch.size
        return [Report(time, cause, describe(latch.onset, latch.size))]

    def _good(self, time: int, cause: str) -> list[Report]:
        if (latch := self._latches.get(cause)) is None:
            return []
        latch.good_rows += 1
        latch.bad_rows -= not latch.is_open
        over = (
            latch.good_rows >= _ROWS and time - latch.last_bad >= _CLEAR_AFTER
            if latch.is_open
            else not latch.bad_rows
        )
        if over:
            del self._latches[cause]
        return [Report(time, cause, None)] if over and latch.is_open else []

    def _inconsistent(self, verdicts: Verdicts, column: int, onset: int, size: float) -> Finding:
        meter, columns = self._meters[column], verdicts.columns.tolist()
        if column not in columns:
            said, shown = ("on", "off") if size > 0 else ("off", "on")
            summary = (
                f"{meter.tag} says that {meter.element} is {said}, but the flows and pressures show it "
                f"{shown}, and the estimate follows them. Check the equipment and its status signal."
            )
            return Finding(Kind.INCONSISTENT, onset, summary, (meter.tag,), (meter.element,))
        at = columns.index(column)
        rivals = [self._meters[columns[rival]].tag for rival in verdicts.screening.rivals[at]]
        summary = (
            f"{meter.tag} reads {amount(abs(size), meter.shown_unit)} {'more' if size > 0 else 'less'} "
            "than the model and the other meters say, and is left out of the estimate. Check the meter, "
            f"its unit and its element ({meter.element})."
        )
        if rivals:
            summary += f" An error in {name_some(rivals)} would look the same."
        if verdicts.screening.leak_alike[at]:
            summary += " A leak near it would look the same."
        return Finding(
            Kind.INCONSISTENT, onset, summary, (meter.tag, *rivals), (meter.element,), size, meter.shown_unit
        )

    def _mismatch(self, verdicts: Verdicts, onset: int, _: float) -> Finding:
        residual = np.nan_to_num(np.abs(verdicts.checks.residual))
        worst = [self._meters[at] for at in np.argsort(-residual, kind="stable")[:5] if residual[at] > 0]
        tags = tuple(meter.tag for meter in worst)
        causes = (
            "a change in the plant" if self._linear else "a leak, a shut valve or a changed setting near them"
        )
        summary = (
            "The readings do not fit the model, and no one meter explains it. "
            f"The furthest out: {name_some(tags or ('none',), 5)}. Look for {causes}; "
            "if there is none, correct the model or the sigmas. Bounds are widened meanwhile."
        )
        return Finding(
            Kind.MODEL_MISMATCH, onset, summary, tags, tuple(dict.fromkeys(meter.element for meter in worst))
        )

    def _unobservable(self, unseen: Sequence[str], onset: int, _: float) -> Finding:
        if self._linear:
            summary = (
                f"The meters in use do not determine {name_some(unseen)}. Restore or add a meter that does."
            )
        else:
            summary = (
                f"No pressure can be estimated at {name_some(unseen)}: no tank or reservoir reaches there, "
                "so customers may be without water. Check the pumps, valves and tanks that feed that part."
            )
        return Finding(Kind.UNOBSERVABLE, onset, summary, elements=tuple(unseen[:_NAMED]))
