"""Makes one event of what the baseline sees at an inlet within the hour, and the ledger within days.

The baseline's cause is reported at once. When the daily figures show the same change, the ledger takes over
its name, and so its event, and the baseline is no longer heard on it.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, time
from math import inf
from zoneinfo import ZoneInfo

from monitor.districts.book import Book
from monitor.districts.ledger import Leak
from monitor.districts.transfers import DAYS
from monitor.domain.districts import to_date
from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.saved import Saved
from monitor.domain.times import DAY, to_instant
from monitor.domain.wording import amount, name_some, transferred

_PREFIX = "district/"
_OF_THE_WATER = (Kind.LEAK, Kind.INCONSISTENT, Kind.TRANSFER)
_SAME = 3 * DAY  # between two estimates of one onset
_YOUNG = 7 * DAY
_DENIED = 5  # days
_WOBBLE = 0.15  # of a size, that is not worth a revision
_LITRES = 1000


class Booking:
    def __init__(self, book: Book, own: Collection[int], zone: str, saved: Saved) -> None:
        """It speaks only for its `own` districts."""
        self._book, self._own, self._zone = book, set(own), zone
        self._fed = {tag: at for at in sorted(own) for tag in book.districts[at].inlets}
        # The baseline's causes at inlets, by name: as last told, or None once the ledger speaks for them.
        self._heard: dict[str, Finding | None] = {
            cause: told and Finding.restore(told) for cause, told in saved.get("heard", [])
        }
        # The ledger's, by key: the name of each one's cause, and how it was last told.
        self._told = {key: (cause, Finding.restore(told)) for key, cause, told in saved.get("told", [])}
        self._ended = [Finding.restore(told) for told in saved.get("ended", [])]
        # The baseline's that were lately accepted or rezoned, which the ledger may have yet to see.
        self._accepted = [Finding.restore(told) for told in saved.get("accepted", [])]
        # When the baseline saw a leak of the ledger's stop, which is finer than a day if the ledger agrees.
        self._stopped: dict[str, int] = dict(saved.get("stopped", []))
        # The baseline's that have lately ended, which the ledger has yet to see.
        self._over = [Finding.restore(told) for told in saved.get("over", [])]

    def save(self) -> Saved:
        return {
            "heard": [[cause, told and told.save()] for cause, told in self._heard.items()],
            "told": [[key, cause, told.save()] for key, (cause, told) in self._told.items()],
            "ended": [told.save() for told in self._ended],
            "over": [told.save() for told in self._over],
            "stopped": [[cause, end] for cause, end in self._stopped.items()],
            "accepted": [told.save() for told in self._accepted],
        }

    @property
    def standing(self) -> set[str]:
        return {cause for cause, _ in self._told.values()}

    def accept(self, cause: str) -> None:
        if told := self._heard.pop(cause, None):
            self._accepted.append(told)
        for key in [key for key, (name, _) in self._told.items() if name == cause]:
            self._book.ledger.accept(key)
            del self._told[key]

    def hear(self, report: Report) -> Iterator[Report]:
        """What is to be said of one of the judges' reports."""
        cause, found = report.cause, report.finding
        muted = cause in self._heard and self._heard[cause] is None
        if report.clears or found is None:
            if cause in self._heard and found and found.end is not None:
                self._stopped[cause] = found.end
                if muted and (told := self._give_back(cause, report.time)):
                    muted, report = False, replace(report, finding=replace(told, end=found.end))
                self._over += [] if muted else [found]
            if (last := self._heard.pop(cause, None)) and last.kind is Kind.TRANSFER and found:
                self._accepted += [found] if report.outcome is Resolution.NEW_NORMAL else []
        elif found.kind not in _OF_THE_WATER or not self._is_its_own(found):
            self._heard.pop(cause, None)
            self._told = {key: each for key, each in self._told.items() if each[0] != cause}
            muted = False
            if found.kind is Kind.SWAPPED:  # the daily figures have the hours before it was known
                self._over.append(replace(found, end=report.time))
        else:
            muted = muted or (cause not in self._heard and self._is_known(found, report.time))
            self._heard[cause] = None if muted else found
        if not muted:
            yield report

    def _is_its_own(self, found: Finding) -> bool:
        """A leak that a model has placed moves the inlets of other districts, too."""
        if not found.meters or (at := self._fed.get(found.meters[0])) is None:
            return False
        district = self._book.districts[at]
        return not found.area.nodes or found.district in (district.name, *district.parts)

    def _give_back(self, cause: str, now: int) -> Finding | None:
        """The baseline is believed on the end of a young leak, until the ledger has had time to see it."""
        for key, (name, told) in self._told.items():
            if name == cause and now - told.start < _YOUNG:
                return self._told.pop(key)[1]
        return None

    def _is_known(self, found: Finding, now: int) -> bool:
        """Whether it is an open leak's start or growth, or the end of one that the baseline had learned."""
        slow, fall = now - found.start > DAY, (found.size or 0) < 0
        for told in (*(told for _, told in self._told.values()), *self._ended):
            if found.meters[0] in told.meters:
                edge = told.start if told.end is None else told.end
                if abs(found.start - edge) <= _SAME or (told.end is None and (slow or fall)):
                    return True
        return False

    def _was_seen(self, leak: Finding) -> bool:
        """The baseline knows better of a leak that it saw end, or that lies behind several inlets."""
        leaks = [told for told in self._heard.values() if told and told.kind is Kind.LEAK]
        wide = [told for told in leaks if len({self._fed.get(tag) for tag in told.meters} - {None}) > 1]
        return any(
            not set(leak.meters).isdisjoint(told.meters)
            and told.start - _SAME <= leak.start <= (told.end or told.start + _SAME)
            for told in (*self._over, *wide)
        )

    def review(self, day: int, now: int) -> list[Report]:
        """After a day has closed."""
        ledger, reports = self._book.ledger, list[Report]()
        self._ended = [told for told in self._ended if now - (told.end or 0) <= 3 * _SAME]
        self._pass_on_acceptances(now)
        stacks = ((at, leaks) for at, leaks in ledger.open.items() if at in self._own)
        found = {leak.key: self._leak(at, leak, day) for at, leaks in stacks for leak in leaks}
        self._over = [told for told in self._over if now - (told.end or 0) < _DENIED * DAY]
        found = {key: each for key, each in found.items() if key in self._told or not self._was_seen(each)}
        for transfer in (each for each in self._book.transfers if each.taker in self._own):
            told = self._transfer(transfer.giver, transfer.taker, float(transfer.moved.mean()), day)
            if not any(_is_the_same(each, told) for each in (*self._accepted, *self._over)):
                found[f"{told.district}/{day}/transfer"] = told
        dropped = {}
        for key in [key for key in self._told if key not in found]:
            cause, told = self._told.pop(key)
            if (leak := ledger.ended.get(key)) and told.meters[0] in self._fed:
                end = self._midnight(leak.end or day)
                end = seen if abs((seen := self._stopped.get(cause, 0)) - end) <= DAY else end
                last = self._leak(self._fed[told.meters[0]], leak, day)
                told, outcome = (
                    replace(_following(told, last), end=end),
                    Resolution.ENDED,
                )
            elif told.kind is Kind.TRANSFER:
                outcome = Resolution.NEW_NORMAL
            else:
                self._heard[cause] = dropped[cause] = told  # a transfer may yet take it over
                continue
            self._ended.append(replace(told, end=told.end or told.start))
            reports.append(Report(now, cause, told, outcome))
        for key, finding in found.items():
            reports += self._tell(key, finding, now)
        for cause in dropped:
            if self._heard[cause]:
                self._heard[cause] = None
                reports.append(Report(now, cause, None, Resolution.WITHDRAWN))
        standing = self.standing
        self._stopped = {cause: end for cause, end in self._stopped.items() if cause in standing}
        return reports + list(self._denied(now))

    def _pass_on_acceptances(self, now: int) -> None:
        ledger = self._book.ledger
        self._accepted = [told for told in self._accepted if now - told.start <= 5 * _SAME]
        moving = [told for told in self._heard.values() if told and told.kind is Kind.TRANSFER]
        for told in (*self._accepted, *moving):
            # Water that the baseline has seen come from another district is no leak, but more than that is.
            most = (1 + 2 * _WOBBLE) * (told.size or 0) if told.kind is Kind.TRANSFER else inf
            for leak in list(ledger.open.get(self._fed.get(told.meters[0], -1), ())):
                if abs(self._midnight(leak.onset) - told.start) <= _SAME and _LITRES * leak.size < most:
                    ledger.accept(leak.key)

    def _tell(self, key: str, finding: Finding, now: int) -> list[Report]:
        if key in self._told:
            cause, told = self._told[key]
            if abs((finding.size or 0) - (told.size or 0)) <= _WOBBLE * (told.size or 0):
                return []
            same, finding = [cause], _following(told, finding)
        else:
            heard = {
                cause: told
                for cause, told in self._heard.items()
                if told and told.meters[0] in finding.meters and told.start >= finding.start - _SAME
            }
            same = sorted(heard, key=lambda cause: heard[cause].kind is not Kind.LEAK) or [_PREFIX + key]
            self._heard |= dict.fromkeys(heard)
            if (first := heard.get(same[0])) and first.start <= finding.start + DAY:
                finding = _following(first, finding)
        self._told[key] = same[0], finding
        return [
            Report(now, same[0], finding),
            *(Report(now, c, None, Resolution.WITHDRAWN) for c in same[1:]),
        ]

    def _denied(self, now: int) -> Iterator[Report]:
        """A leak cannot be much larger than its district's balance has grown."""
        for cause, told in self._heard.items():
            if told and told.kind is Kind.LEAK and told.size and told.meters[0] in self._fed:
                excess = self._book.ledger.excess(self._fed[told.meters[0]], told.start // DAY, _DENIED)
                if len(excess) and (_LITRES * excess < told.size / 3).all():
                    self._heard[cause] = None
                    yield Report(now, cause, None, Resolution.WITHDRAWN)

    def _leak(self, at: int, leak: Leak, day: int) -> Finding:
        district, scale = self._book.districts[at], _LITRES * float(self._book.ledger.pressure[at])
        size, start = leak.size * scale, self._midnight(leak.onset)
        into = "" if district.name in district.inlets else f" into {district.name}"
        summary = f"About {amount(size, 'L/s')} more than before flows through"
        summary += f" {name_some(district.inlets)}{into}, day and night."
        growth = leak.growth(day) * scale if leak.crept or leak.size > 1.5 * leak.first else None
        if growth:
            summary += f" It is growing by about {amount(7 * growth, 'L/s')} a week."
        summary += " Look for a leak there, unless a new customer draws it or the meter reads high."
        return Finding(
            *(Kind.LEAK, start, summary, district.inlets),
            size=size,
            unit="L/s",
            confidence=0.6 if leak.crept else 0.7,
            district=district.name,
            growth=growth,
        )

    def _transfer(self, giver: int, taker: int, flow: float, day: int) -> Finding:
        fallen, risen = (self._book.districts[at] for at in (giver, taker))
        summary = transferred(_LITRES * flow, fallen.name, risen.name)
        return Finding(
            *(Kind.TRANSFER, self._midnight(day + 1 - DAYS), summary, (*risen.inlets, *fallen.inlets)),
            size=_LITRES * flow,
            unit="L/s",
            confidence=0.8,
            district=risen.name,
        )

    def _midnight(self, day: int) -> int:
        return to_instant(datetime.combine(to_date(day), time(), ZoneInfo(self._zone)))


def _is_the_same(told: Finding, transfer: Finding) -> bool:
    between = told.kind in (Kind.TRANSFER, Kind.SWAPPED) and told.meters[0] in transfer.meters[:-1]
    return between and told.meters[-1] in transfer.meters and abs(told.start - transfer.start) <= _SAME


def _following(told: Finding, finding: Finding) -> Finding:
    """The daily figures give a size. What was told first knew the hour, and may have known more meters."""
    if finding.kind is Kind.TRANSFER:
        return replace(
            finding, start=told.start if told.kind is Kind.TRANSFER else min(told.start, finding.start)
        )
    if told.kind is not finding.kind:
        return replace(finding, start=told.start)
    confidence = max(told.confidence or 0.0, finding.confidence or 0.0)
    kept = replace(told, size=finding.size, growth=finding.growth, summary=finding.summary)
    return replace(kept, confidence=confidence, district=finding.district)
