"""Makes one event of a first opinion, from some of the meters, and of hindsight's, from them all.

An event stands for as long as either holds its cause, and is in hindsight's words once there are any.
"""

from collections.abc import Collection
from dataclasses import replace

from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.saved import Saved
from monitor.domain.times import DAY, HOUR
from monitor.engine.opinions import Opinion, share_explained

_EXPLAINS = 0.4  # of a first opinion, whose first size may be twice the truth
_OUTGROWN = 0.6  # below this, more has happened than hindsight has seen
_TO_SEE = 6 * HOUR  # of rows, for hindsight to find a start or an end that a first opinion did
_SAME_ONSET = 2 * DAY
_VOID = (Resolution.WITHDRAWN, Resolution.ACCEPTED)
_STOPPED = " It seems to have stopped: the loggers' next upload will tell."


class Revisions:
    def __init__(self, saved: Saved) -> None:
        self._opinions = [Opinion.restore(each) for each in saved.get("opinions", [])]
        self.told: list[str] = list(saved.get("told", []))  # the events that stand, oldest first
        self.reached = 0  # by hindsight
        self.awaited = True  # more of its rows are expected

    def save(self) -> Saved:
        return {"opinions": [each.save() for each in self._opinions], "told": list(self.told)}

    @property
    def seconds(self) -> list[Finding]:
        """Hindsight's findings that stand."""
        return [each.finding for each in self._opinions if each.second and not each.outcome]

    @property
    def idle(self) -> bool:
        """The first opinions alone would say the same, under the same names."""
        return all(not (each.second or each.outcome) and each.cause == each.event for each in self._opinions)

    def holds(self, cause: str) -> bool:
        return self._open(cause, second=False) is not None

    def inherit(self, first: Report, second: Report | None) -> None:
        """An event that stands already, whose cause hindsight may begin with too."""
        self.take_first(first)
        if second and (opinion := self._note(second, second=True)):
            opinion.event = first.cause

    def take_first(self, report: Report) -> list[Report]:
        if (opinion := self._note(report, second=False)) is None:
            return []
        return [*self._join(opinion, report.time), *self._tell(opinion.event, report.time)]

    def take_second(self, report: Report) -> None:
        """Nothing is told before `review`, as its later rows may change its mind."""
        self._note(report, second=True)

    def review(self, now: int) -> tuple[list[Report], list[str]]:
        """Once hindsight has judged all that it can. Also gives the causes that it must accept."""
        self._outlive()
        reports = [report for each in self._opinions if not each.second for report in self._join(each, now)]
        self._outlive()
        accepted = []
        for first in [each for each in self._opinions if each.outcome and not each.second]:
            if (second := self._second_of(first.event)) and not second.outcome:
                if first.outcome is Resolution.ACCEPTED:
                    second.outcome = first.outcome
                    accepted.append(second.cause)
                elif self._is_past(first):  # the cause has outlasted it
                    self._opinions.remove(first)
        for event in dict.fromkeys(each.event for each in self._opinions):
            reports += self._tell(event, now)
        over = {each.event for each in self._opinions if each.second and each.outcome}
        self._opinions = [each for each in self._opinions if not (each.event in over or self._is_past(each))]
        return reports, accepted

    def accept(self, event: str, now: int) -> list[Opinion]:
        """Gives those that their analyses must now accept."""
        standing = [each for each in self._of(event) if not each.outcome]
        for each in self._of(event):
            each.outcome, each.said = Resolution.ACCEPTED, now
        self.told = [each for each in self.told if each != event]
        return standing

    def lost(self, standing: Collection[str], second: bool, now: int) -> list[Report]:
        """To withdraw the opinions that their analyses no longer hold, as after a change of meters."""
        held = (each.cause for each in self._opinions if each.second == second and not each.outcome)
        return [Report(now, cause, None, Resolution.WITHDRAWN) for cause in held if cause not in standing]

    def _note(self, report: Report, second: bool) -> Opinion | None:
        opinion, time = self._open(report.cause, second), int(report.time)
        if opinion is None:
            if report.clears or report.finding is None:
                return None
            taken = second or self._of(report.cause)
            event = f"{'hindsight' if second else 'live'}/{report.cause} {time}" if taken else report.cause
            opinion = Opinion(report.cause, second, event, report.finding, None, time, time)
            self._opinions.append(opinion)
        opinion.finding, opinion.said = report.finding or opinion.finding, time
        if report.clears:
            opinion.outcome = report.outcome or Resolution.ENDED
        else:
            opinion.effect = report.effect
        return opinion

    def _join(self, first: Opinion, now: int) -> list[Report]:
        """To the cause that explains it. If both have been told, the later event is withdrawn."""
        if self._second_of(first.event):
            return []
        able = [each for each in self._opinions if each.second and self._may_join(first, each)]
        if not able:
            return []
        second = min(
            able, key=lambda each: (each.cause != first.cause, abs(each.finding.start - first.finding.start))
        )
        both = first.event, second.event
        kept, *later = [event for event in self.told if event in both] or [first.event]
        for each in self._opinions:
            each.event = kept if each.event in both else each.event
        self.told = [event for event in self.told if event not in later]
        return [Report(now, event, None, Resolution.WITHDRAWN) for event in later]

    def _may_join(self, first: Opinion, second: Opinion) -> bool:
        if second.outcome in _VOID:
            return False
        apart = abs(first.finding.start - second.finding.start) > _SAME_ONSET
        if apart and self.reached < first.raised + _TO_SEE:  # hindsight may yet find it a cause of its own
            return False
        beside = [each for each in self._of(second.event) if not (each.second or each.outcome)]
        return share_explained(first, second, beside) >= _EXPLAINS

    def _outlive(self) -> None:
        """A first opinion that outlasts the second keeps the event, and another cause may then explain it."""
        for second in [each for each in self._opinions if each.second and each.outcome]:
            if firsts := [each for each in self._of(second.event) if not each.outcome]:
                self._opinions = [e for e in self._opinions if e.event != second.event or e in firsts]
            for first in firsts:
                if second.outcome is Resolution.ENDED and first.said <= second.said:
                    first.finding = replace(second.finding, end=None)

    def _tell(self, event: str, now: int) -> list[Report]:
        finding, outcome, news = self._verdict(event)
        reports = [Report(now, event, finding)] if event not in self.told and news else []
        if event in self.told or reports:
            reports += [Report(now, event, finding, outcome)]
            self.told = [each for each in dict.fromkeys([*self.told, event]) if each != event or not outcome]
        return reports

    def _verdict(self, event: str) -> tuple[Finding, Resolution | None, bool]:
        """The event's words, how it has cleared if it has, and whether it is worth raising."""
        second, firsts = self._second_of(event), (each for each in self._of(event) if not each.second)
        first = max(firsts, key=lambda each: (not each.outcome, each.said), default=None)
        if first is None:
            assert second
            return second.finding, second.outcome, second.outcome not in _VOID
        if not first.outcome:
            speaker = (
                second if second and not (second.outcome or self._has_outgrown(first, second)) else first
            )
            return speaker.finding, None, True
        finding = (second or first).finding
        leak = finding.kind is Kind.LEAK and first.outcome is not Resolution.ACCEPTED
        if second and second.outcome:
            return finding, second.outcome, leak and second.outcome not in _VOID
        # A few meters can lose sight of a leak, so its end waits for the rest.
        unconfirmed = first.outcome is Resolution.ENDED and self.reached < first.said
        if leak and self.awaited and (second or (unconfirmed and event in self.told)):
            return replace(finding, end=None, summary=finding.summary + _STOPPED * unconfirmed), None, True
        return replace(finding, end=first.finding.end), first.outcome, False

    def _has_outgrown(self, first: Opinion, second: Opinion) -> bool:
        revised = first.said > max(self.reached, first.raised)
        return revised and share_explained(first, second) < _OUTGROWN

    def _is_past(self, opinion: Opinion) -> bool:
        return bool(opinion.outcome) and self.reached >= opinion.said + _TO_SEE

    def _open(self, cause: str, second: bool) -> Opinion | None:
        return next(
            (e for e in self._opinions if (e.cause, e.second, e.outcome) == (cause, second, None)), None
        )

    def _of(self, event: str) -> list[Opinion]:
        return [each for each in self._opinions if each.event == event]

    def _second_of(self, event: str) -> Opinion | None:
        return next((each for each in self._of(event) if each.second), None)
