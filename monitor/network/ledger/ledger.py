"""The daily review: what has begun, what has ended, and where each entry now seems to be."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np

from monitor.diagnosis.tuning import FAVOUR
from monitor.domain.arrays import Floats
from monitor.domain.saved import Saved, copy_fields, nest, part
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.ledger.background import Background, Scales
from monitor.network.ledger.days import Day, Surveyor
from monitor.network.ledger.entries import Entry
from monitor.network.ledger.evidence import MAY_LEAK, RAMPS, STEPS, Evidence, Placing, is_a_leak
from monitor.network.ledger.periods import SINGLE_DAYS, Frame, Period, Window, aged

_READY = 7  # days: it needs a week of demand to tell a leak from it
_ENTERED, _SURE, _PROVEN, _DENIED = 4.0, 8.0, 24.0, -3.0  # log odds
_DOUBTED = 1.5  # the log odds of an end, that keep a new leak from being told
_PLAINLY = 0.9  # the share of the odds under which a leak must be proven before it is told
_AS_SURE = 0.8  # of its best odds, that an entry needs to be moved
_MOST_NEW, _MOST_OPEN = 3, 40  # in a day, and in all
_WAIT = 3  # days for which a creeping leak must hold before it is told. A step waits one
_YOUNG, _UNDATED, _TURNS = 10, 30, 4  # days: placed daily; its onset tried again; then between its turns
_BRIEF = 2  # days: an outflow that stops so soon, and too faintly for the judge to see, was a customer's
_LATE = 0.99  # of a day: the end of what is over on the day that it began
_MOST_PLACES, _CENTRES = 64, 16
_TOLD, _GONE, _FADED = 0.15, 0.05, 0.35  # sizes: of the usual one, twice, and of its own as measured
_STEPPED, _AS_GOOD = 3.0, 0.6  # the z at which an end is tried; the share of a new entry's odds that it needs
_STALE = 0.3  # of the usual leak: a day is solved again once its leaks are so far out


class Ledger:
    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor, self.frame = surveyor, surveyor.frame
        self.entries: list[Entry] = []
        self._periods: list[Period] = []
        self.days: list[Day] = []  # the latest periods' own
        self._scales, self._statuses = Scales(self.frame), dict[int, bool]()

    @property
    def is_ready(self) -> bool:
        return sum(len(each.days) for each in self._periods) >= _READY

    def can_deny(self, onset: float) -> bool:
        """Whether it has a week of demand before that day, or since, to judge a leak by."""
        days = np.concatenate([each.days for each in self._periods])
        return int(max((days < onset).sum(), (days > onset).sum())) >= _READY

    def is_a_leak(self, entry: Entry) -> bool:
        return is_a_leak(self.frame, entry)

    def running(self) -> Floats:
        """The size of the open leaks at each column."""
        sizes = np.zeros(len(self.frame.columns))
        for entry in filter(self.is_a_leak, self.entries):
            sizes[entry.column] += max(entry.size, 0.0) * (entry.end is None)
        return sizes

    def latest(self) -> tuple[Period, Floats]:
        """The last day, and the variance of each of its rows."""
        return self._periods[-1], np.fmax(self._scales.gauges, self.frame.least**2)

    def take(self, day: Day, statuses: Mapping[int, bool]) -> bool:
        """`statuses` are of the links that the model is known to have wrong. Say whether it was of use."""
        try:
            period = self._surveyor.period(day, self.running(), statuses)
            if statuses != self._statuses and self._periods:
                change = period.left - self._surveyor.period(day, self.running(), self._statuses).left
                self._periods = [
                    replace(p, left=p.left + change, slip=p.slip + change) for p in self._periods
                ]
        except (EpanetError, np.linalg.LinAlgError):
            return False
        self._periods, self._statuses = aged([*self._periods, period]), dict(statuses)
        self.days = [*self.days, day][-SINGLE_DAYS:]
        return True

    def rewind(self, day: int) -> None:
        """Time has begun again on this day, so what was known of it and of later ones is void."""
        self._periods = [each for each in self._periods if each.days[-1] < day]
        singles = {int(each.days[0]) for each in self._periods if len(each.days) == 1}
        self.days = [each for each in self.days if each.number in singles]
        self.entries = [each for each in self.entries if each.onset < day and self._periods]
        for entry in self.entries:
            entry.found = min(entry.found, day - 1)
            if entry.end and entry.end >= day:
                entry.end, entry.over = None, False

    def review(self) -> None:
        if len(self._periods) < SINGLE_DAYS:
            return
        window = Window(self.frame, self._periods)
        self._let_go(window)
        # Less water at a node is likeliest a repair, so for some days it must win against that afresh.
        self.entries = [each for each in self.entries if not self._may_be_a_repair(each, window.today)]
        background = Background(window, self._scales)
        evidence = self._fit(window, background)
        # A brief leak must be seen to end first, or its end would be taken for a change of its own.
        fresh = [
            each for each in self._young(window) if window.today - each.found <= _WAIT and not each.creeps
        ]
        for entry in [each for each in self.entries if (each.end and not each.over) or each in fresh]:
            evidence = self._try_its_end(entry, evidence)
        # Its first days show an entry's course ill, and a second entry would take up what they leave.
        for entry in [each for each in self.entries if window.today - each.found <= _WAIT and not each.end]:
            evidence = self._reconsider(entry, evidence, early=True)
        for _ in range(_MOST_NEW if self.is_ready else 0):
            if not self._extend(evidence):
                break
            evidence = self._fit(evidence.window, background)
        for entry in [each for each in self._young(window) if not (each.sure or each.claimed)]:
            evidence = self._merge(entry, evidence)
        for turn, entry in enumerate(list(self.entries)):
            young = window.today - entry.found < _YOUNG
            young |= self.is_a_leak(entry) and (not entry.sure or (entry.creeps and not entry.grown))
            if entry.end is None and (young or (window.today + turn) % _TURNS == 0):
                evidence = self._reconsider(entry, evidence)
        background.learn(evidence.precision, evidence.weights)

    def save(self) -> Saved:
        facts = {"entries": [asdict(each) for each in self.entries], "statuses": list(self._statuses.items())}
        facts |= {"counts": [len(self._periods), len(self.days)]}
        saved = {"facts": np.array(json.dumps(facts, default=np.generic.item))} | nest(
            "scales", copy_fields(self._scales.fields)
        )
        for at, period in enumerate(self._periods):
            saved |= nest(f"period{at}", period.save())
        for at, day in enumerate(self.days):
            saved |= nest(f"day{at}", day.save())
        return saved

    def restore(self, saved: Saved) -> None:
        """Of the same model and gauges."""
        facts = json.loads(str(saved["facts"]))
        self.entries, self._statuses = [Entry(**each) for each in facts["entries"]], dict(facts["statuses"])
        periods, days = facts["counts"]
        self._periods = [Period(**part(saved, f"period{at}")) for at in range(periods)]
        self.days = [Day.restore(part(saved, f"day{at}")) for at in range(days)]
        for name, array in self._scales.fields.items():
            array[:] = saved[f"scales/{name}"]

    def _may_be_a_repair(self, entry: Entry, today: int) -> bool:
        return (
            entry.column < len(self.frame.nodes)
            and not entry.sure
            and entry.size < 0
            and today - entry.onset < SINGLE_DAYS
        )

    def _let_go(self, window: Window) -> None:
        """Once an entry's beginning has left the window, its size is carried as known."""
        first = window.days[0]
        self.entries = [each for each in self.entries if (each.end or np.inf) > first]
        for entry in [each for each in self.entries if each.onset < first and each.times[0] < first]:
            if self.is_a_leak(entry):
                entry.measured = float(np.interp(first, entry.times, entry.sizes))
                entry.creeps &= (entry.grown or np.inf) > first
            else:  # the model's lasting errors stand for it
                self.entries.remove(entry)

    def _fit(self, window: Window, background: Background) -> Evidence:
        """With the latest days solved again, if their leaks prove to be other than was thought."""
        evidence = self._sized(Evidence.given(window, background, self.entries))
        sizes, stale = np.zeros_like(window.solved_with), False
        for entry in filter(self.is_a_leak, self.entries):
            sizes[:, entry.column] += entry.path(window).clip(0)
        slopes = window.signatures[:, self.frame.of_head, : sizes.shape[1]]
        for at, day in enumerate(self.days, len(self._periods) - len(self.days)):
            moved = np.abs(slopes[at] @ (sizes[at] - window.solved_with[at])).max(initial=0.0)
            usual = np.median(np.abs(slopes[at][:, self.frame.of_node]).max(axis=0, initial=0.0))
            if len(self._periods[at].days) == 1 and moved > _STALE * usual:
                with suppress(EpanetError, np.linalg.LinAlgError):
                    self._periods[at], stale = self._surveyor.period(day, sizes[at], self._statuses), True
        if stale:
            return self._sized(Evidence.given(Window(self.frame, self._periods), background, self.entries))
        return evidence

    def _sized(self, evidence: Evidence) -> Evidence:
        courses = [evidence.course(entry) for entry in self.entries]
        for entry, course in zip(self.entries, courses, strict=True):
            _follow(entry, evidence.window, course)
        return evidence

    def _extend(self, evidence: Evidence) -> bool:
        """By the end of an entry or, if that explains much less, by a new one."""
        window, (best, steps) = evidence.window, evidence.best()
        running = [each for each in self.entries if each.end is None]
        falls = {
            each: float((steps[:, each.column] * np.sign(each.size)).min(initial=0.0)) for each in running
        }
        for entry in sorted((each for each in falls if falls[each] < -_STEPPED), key=falls.__getitem__)[:2]:
            end, odds = _likeliest_end(entry, evidence.without(entry))
            if odds > max(_ENTERED, _AS_GOOD * best.odds):
                entry.end = end
                return True
        if best.odds < _ENTERED or len(running) >= _MOST_OPEN:
            return False
        name, size = f"ledger {window.today} {len(self.entries)} {best.column}", float(best.sizes[-1])
        entry = Entry(name, best.column, best.onset + 0.5, window.today, best.creeps, size, abs(size))
        _follow(entry, window, best.sizes)
        _place(entry, evidence)
        self.entries.append(entry)
        return True

    def _young(self, window: Window) -> list[Entry]:
        leaks = filter(self.is_a_leak, self.entries)
        return [each for each in leaks if each.end is None and window.today - each.found < _YOUNG]

    def _merge(self, entry: Entry, evidence: Evidence) -> Evidence:
        """If it shares the water of a young leak that is known, and one entry does as well as the two."""
        known = [each for each in self._young(evidence.window) if each.sure or each.claimed]
        if not known:
            return evidence
        rest = evidence.without(entry)
        gains = [rest.course(each)[-1] - evidence.course(each)[-1] for each in known]
        first = known[int(np.argmax(gains))]
        if max(gains) < max(min(entry.size, first.size), _TOLD) / 3:
            return evidence
        neither, size = rest.without(first), first.size + entry.size
        both = neither.odds([first])[0] + rest.placing(entry).odds
        one = replace(first, measured=0.0, size=size, peak=size)
        one.sizes = (first.path(rest.window) + entry.path(rest.window)).tolist()
        one.times = rest.window.middles.tolist()
        _reshape(one, neither)
        _place(one, neither)
        if one.share <= MAY_LEAK or neither.odds([one])[0] < both - _SURE:
            return evidence
        self.entries = [one if each is first else each for each in self.entries if each is not entry]
        _follow(one, rest.window, (evidence := neither.including(one)).course(one))
        return evidence

    def _try_its_end(self, entry: Entry, evidence: Evidence) -> Evidence:
        """One low day may be a customer's, so an end stands only once whole days after it agree."""
        rest = evidence.without(entry)
        # An end today leaves today's size free, and so would explain a rise as well as a fall.
        end, odds = _likeliest_end(entry, rest, today=entry.end is not None)
        at_first = _ENTERED if entry.sure or entry.claimed else _DOUBTED
        entry.end = end if odds > (0.0 if entry.end else at_first) else None
        days = rest.window.today - int(end)
        # A faint leak's end can never be plain, so it is enough that a week has not gainsaid it.
        needed = 1 if odds > _PROVEN else _WAIT if odds > _ENTERED else _READY
        entry.over = entry.end is not None and days >= needed
        if entry.over and end - entry.onset <= _BRIEF:
            entry.sure = False  # it stays, to account for its days
        _follow(entry, rest.window, (evidence := rest.including(entry)).course(entry))
        return evidence

    def _reconsider(self, entry: Entry, evidence: Evidence, early: bool = False) -> Evidence:
        """`early` is before the day's new entries, which it must not stand for."""
        window, rest = evidence.window, evidence.without(entry)
        age = window.today - entry.found
        if early and entry.claimed and rest.placing(entry, FAVOUR).share <= MAY_LEAK:
            return evidence
        _reshape(entry, rest)
        if entry.onset >= window.days[0]:
            _place(entry, rest)
        least = max(_FADED * max(entry.measured, entry.claimed * (age < _YOUNG)), _GONE)
        faded = self.is_a_leak(entry) and entry.size < least and age >= _WAIT
        denied = entry.odds < 0.0
        if entry.claimed:  # days that can say nothing of it leave the judge's word standing
            denied = entry.odds < _DENIED - np.log(len(self.frame.nodes)) and entry.size < entry.claimed / 2
        proven = entry.sure and entry.best > _PROVEN and age > _YOUNG
        if proven and age >= _UNDATED and not (entry.creeps or entry.measured):
            entry.measured = entry.size  # so that no later entry nearby can take its water
        if faded and proven:
            entry.end, entry.over = window.today + 0.5, True
        elif faded or (denied and not proven):
            self._strike(entry, rest)
            return rest
        evidence = rest.including(entry)
        _follow(entry, window, evidence.course(entry))
        plain = entry.odds > (_SURE if entry.share > _PLAINLY else _PROVEN) and entry.size > _TOLD
        plain &= self.is_a_leak(entry) and not early
        entry.sure |= plain and min(age, window.today - int(entry.onset)) >= (_WAIT if entry.creeps else 1)
        return evidence

    def _strike(self, entry: Entry, rest: Evidence) -> None:
        """If a newer entry takes up its water, that is the same leak, better described."""
        self.entries.remove(entry)
        newer = (each for each in self.entries if not (each.sure or each.end) and self.is_a_leak(each))
        for other in newer if entry.sure else ():
            takes_it = other.column in entry.rivals or rest.course(other)[-1] > other.size + entry.size / 3
            if takes_it and other.size > entry.size / 2:
                other.name, other.sure = entry.name, True
                return


def _reshape(entry: Entry, rest: Evidence) -> None:
    """When it began, whether it creeps, and when it stopped growing."""
    firsts, tried = [day + 0.5 for day in rest.window.firsts[1:].tolist()], [entry]
    if rest.window.today - entry.found < _UNDATED and not entry.measured:
        for creeps, days in ((False, STEPS), (True, RAMPS)):
            onsets = (day for day in firsts if -2 < entry.found - day < days)
            tried += [replace(entry, onset=day, creeps=creeps, grown=None) for day in onsets]
    if entry.creeps:
        tried += [replace(entry, grown=day) for day in (None, *firsts[:-2]) if (day or np.inf) > entry.found]
    odds = rest.odds(tried)
    chosen = tried[int(np.argmax(odds + (np.arange(len(odds)) == 0)))]
    entry.onset, entry.creeps, entry.grown = chosen.onset, chosen.creeps, chosen.grown


def _place(entry: Entry, rest: Evidence) -> None:
    """Its first weeks blur into long periods, so it stays where it was put on the best evidence."""
    found = rest.placing(entry, FAVOUR * bool(entry.claimed))
    entry.odds, entry.best = found.odds, max(entry.best, found.odds)
    if not entry.sure or entry.best < _PROVEN or found.odds > _AS_SURE * entry.best:
        entry.column, entry.share = int(found.columns[0]), found.share
        entry.rivals, entry.chances = found.columns.tolist(), found.chances.tolist()
    if found.share > MAY_LEAK:
        _vote(entry, found, rest.window.frame)


def _vote(entry: Entry, found: Placing, frame: Frame) -> None:
    """The model's errors move the likeliest place from day to day. A search begins best in their middle."""
    places = np.r_[entry.places, found.columns].astype(int)
    votes = np.bincount(places, np.r_[entry.votes, found.chances * max(found.odds, 1.0) ** 2])
    places = np.argsort(-votes, kind="stable")[: min(np.count_nonzero(votes), _MOST_PLACES)]
    central = int(np.argmin(frame.distances(places[:_CENTRES], places) @ votes[places]))
    places = np.r_[places[central], np.delete(places, central)]
    entry.places, entry.votes = places.tolist(), votes[places].tolist()


def _likeliest_end(entry: Entry, rest: Evidence, today: bool = True) -> tuple[float, float]:
    """And its odds against the entry's going on."""
    days = rest.window.firsts[-2 * SINGLE_DAYS :].tolist()
    ends = [day + _LATE for day in days[:-1] if day <= entry.onset < day + _LATE]
    ends += [day + 0.5 for day in days[: None if today else -1] if day > entry.onset]
    odds = rest.odds([replace(entry, end=day) for day in (None, *ends)])
    return (ends[int(np.argmax(odds[1:]))], float(odds[1:].max() - odds[0])) if ends else (0.0, -np.inf)


def _follow(entry: Entry, window: Window, course: Floats) -> None:
    entry.times, entry.sizes = window.middles.tolist(), course.tolist()
    if entry.end is None:
        entry.size, entry.peak = entry.sizes[-1], float(np.abs(course).max())
    elif len(whole := course[(window.firsts > entry.onset) & (window.firsts + window.lengths <= entry.end)]):
        entry.size = float(whole[-1])
