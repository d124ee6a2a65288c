"""The state machine of causes. Nothing else opens, revises or closes one.

A cause is SUSPECTED until a second row confirms it, and then OPEN. A placed one that an operator accepts is
ACCEPTED. From any state it is CLOSED by its end, and from OPEN also by becoming the normal.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from monitor.diagnosis import tuning
from monitor.diagnosis.causes.cause import NEXT, Cause, Direction, Origin, State
from monitor.diagnosis.causes.corrections import effect, set_aside
from monitor.diagnosis.causes.kinship import (
    VAGUE,
    began_with,
    began_with_a_leak,
    is_a_repeat,
    is_beneath,
    is_unsettled,
    may_be_part_of,
    may_feed,
    owner_of,
    undone_by,
    unexplained_with,
)
from monitor.diagnosis.courses.fitting import (
    fit,
    has_faded,
    has_shrunk,
    is_only_the_season,
    onset_of,
    two_stretches,
)
from monitor.diagnosis.courses.follower import Follower
from monitor.diagnosis.courses.shapes import ADDITIVE, CERTAIN, unshaped
from monitor.diagnosis.directions.inquiry import Inquiry
from monitor.diagnosis.signs.scan import Sign
from monitor.diagnosis.source import Learner, Model, Source
from monitor.diagnosis.wording import describe, is_news, last_word
from monitor.domain.findings import Kind, Report, Resolution
from monitor.domain.meters import HEADS, Meter


class Tracker:
    def __init__(
        self, meters: Sequence[Meter], zone: str, sources: Mapping[str, Source], model: Model | None
    ) -> None:
        self._meters, self._zone, self._sources, self._model = meters, zone, sources, model
        self.causes: list[Cause] = []  # with the closed ones, whose rows still need correcting
        self.followers: dict[Cause, Follower] = {}  # of the others
        self.precedents: list[Cause] = []  # closed ones that proved to be the plant's own way
        self.held: set[Cause] = set()  # for a ledger to settle
        self.reports: list[Report] = []
        self._inquiry = Inquiry(meters, sources, model, self.causes)

    def adopt(self, cause: Cause, normal: bool = False) -> None:
        (self.precedents if normal else self.causes).append(cause)
        if cause.state is not State.CLOSED:
            self.followers[cause] = self._inquiry.follower(cause, cause.direction)

    def current(self, now: int) -> list[Follower]:
        """Those whose source has a row at this time."""
        return [each for each in self.followers.values() if now in each.source.rows.time[-1:]]

    def reread(self, but: Cause | None = None) -> None:
        """Each cause's series has the others taken off it, so a change in one is a change in the rest."""
        for cause, follower in self.followers.items():
            if cause is not but:
                follower.forget()

    def forget_closed(self) -> None:
        oldest = min((int(each.rows.time[0]) for each in self._sources.values() if len(each.rows)), default=0)
        self.causes[:] = [cause for cause in self.causes if cause.end is None or cause.end > oldest]
        self.precedents[:] = [each for each in self.precedents if each.raised > oldest - tuning.REMEMBERED]

    def attend(self, now: int) -> None:
        """Confirm, end and review the open causes, as the latest row calls for."""
        # Of two causes at one inlet, the one that ended is the one whose going leaves the least.
        while ended := [each for each in self.current(now) if each.course().ending[-1] >= 1]:
            if not self._is_hiding(follower := min(ended, key=Follower.left_by_its_end)):
                self._end(self.followers[follower.cause], now)
        for follower in self.current(now):
            cause = follower.cause
            if cause not in self.followers:  # closed as half of a swap
                continue
            if cause.state is State.SUSPECTED and follower.course().confirmed.any():
                self._move(cause, State.OPEN)
            if cause in self.followers and now >= cause.review_at:
                self._schedule(cause, now)
                if not follower.is_ending:  # rows after its end would blur its diagnosis
                    self._review(cause, now)
                else:
                    self._retire(cause, now)

    def take_up(self, sign: Sign, now: int) -> None:
        """A sign is a change in an open cause, or else a new one."""
        # Its first meters may have shown a shared change a row or two before the rest did.
        first = next((each for each in self.followers if sign.shared and began_with(each, sign)), None)
        answer, direction = self._inquiry.of_sign(sign, but=first)
        if first:
            if first.direction.origin is Origin.METER:
                first.onset, first.probe, first.shared = min(sign.onset, first.raised), sign.probe, True
                self._redirect(first, direction)
        elif sign.shared:
            self._open(direction, sign, now)
        elif owner := owner_of(sign, answer, self.current(now)):
            self._refit(owner, direction, sign, now)
        elif holder := unexplained_with(direction, sign, self.followers):
            self._widen(holder, direction.meters, now)
        else:
            self._open(direction, sign, now)

    def tell(self, now: int) -> None:
        for cause, follower in self.followers.items():
            due = cause.state is State.OPEN and (cause.told or self._stands_alone(follower, now))
            if due and cause.finding and is_news(cause.finding, cause.told):
                cause.told = cause.finding
                self.reports.append(Report(now, cause.name, cause.finding))

    def accept(self, cause: Cause, now: int) -> None:
        """A cause that has a place stays in the estimate. Anything else becomes the normal."""
        if cause.direction.place:
            self._move(cause, State.ACCEPTED)
            self.reports.append(Report(now, cause.name, None, Resolution.ACCEPTED))
            cause.told = None
        else:
            self._absorb(cause, now, Resolution.ACCEPTED, cause.shape.kind in ADDITIVE)

    def close(self, cause: Cause, now: int, end: int, outcome: Resolution) -> None:
        self._move(cause, State.CLOSED)
        del self.followers[cause]
        cause.end = end
        if cause.learnable and cause.told:
            self.precedents.append(cause)
        self.reread()
        untold = [each for each in self.followers if each.is_plain and not (each.told or cause.shared)]
        parts = [each for each in untold if may_be_part_of(self.followers[each], cause, now)]
        if outcome is Resolution.ENDED and cause.told and (heirs := parts or self._sequel(cause, end, now)):
            _hand_over(cause, heirs[0])
        elif cause.told and cause.finding:
            self.reports.append(Report(now, cause.name, last_word(cause.finding, end, outcome), outcome))

    def let_go(self, cause: Cause, now: int) -> None:
        cause.learnable = True
        self.close(cause, now, now, Resolution.NEW_NORMAL)

    def _stands_alone(self, follower: Follower, now: int) -> bool:
        """Whether it is an event of its own, and is still going on."""
        cause = follower.cause
        return not (
            follower.is_ending
            or not cause.is_plain
            or any(may_be_part_of(follower, other, now) for other in self.followers)
            or any(may_feed(follower, other, now) for other in self.followers.values())
            or is_a_repeat(cause, self.precedents, now)
            or undone_by(cause, self.precedents)
            or cause in self.held
        )

    def _sequel(self, cause: Cause, end: int, now: int) -> list[Cause]:
        """Trouble that goes on at the same place is one event, as when a shut PRV opens at the peak."""
        if (new := self._inquiry.of_sequel(cause, end)) is None:
            return []
        self.causes.append(
            heir := replace(cause, name=f"{cause.name} {now}", state=State.OPEN, onset=end, end=None)
        )
        heir.raised, heir.review_at = now, now + 1
        self._redirect(heir, new)
        return [heir]

    def _move(self, cause: Cause, state: State) -> None:
        if state not in NEXT[cause.state]:
            raise ValueError(f"a cause that is {cause.state} cannot become {state}")
        cause.state = state

    def _schedule(self, cause: Cause, now: int) -> None:
        """A cause is looked at again each time that its evidence has doubled."""
        pace, age = self.followers[cause].source.pace, now - max(cause.raised, cause.shape.since)
        age //= 1 if cause.direction.plain else tuning.LEAST_ROWS  # nobody has been told of it yet
        cause.review_at = now + int(np.clip(age, pace.step, pace.refit * pace.step))

    def _open(self, direction: Direction, sign: Sign, now: int) -> None:
        state = (
            State.SUSPECTED if sign.source.pace.confirms and not (sign.shared or sign.breach) else State.OPEN
        )
        name = f"{self._meters[direction.meters[0]].tag} {now} {len(self.causes)}"
        cause = Cause(name, state, direction, sign.onset, now, now + 1, peak=sign.score, shared=sign.shared)
        if direction.source == sign.source.name:
            cause.probe, cause.breach = sign.probe, sign.breach.summary if sign.breach else None
        for older in self.followers:
            if is_beneath(older, cause) and older.shape.kind is Kind.DRIFT:
                older.shapes.append(older.shape.levelled(sign.onset))
        for older in [each for each in self.followers if each.direction.unexplained and not cause.shared]:
            self._narrow(older, cause, now)
        self.causes.append(cause)
        self._redirect(cause, direction)
        self._retire(cause, now)

    def _redirect(self, cause: Cause, direction: Direction) -> None:
        cause.probe = cause.probe if direction.source == cause.direction.source else -1
        cause.direction = direction
        cause.shapes = [unshaped(cause.onset, 1 if direction.place else len(direction.meters))]
        self.followers[cause] = self._inquiry.follower(cause, direction)
        self._reshape(cause)

    def _narrow(self, cause: Cause, newer: Cause, now: int) -> None:
        """Two causes at one meter could cancel each other, and then neither would end."""
        own = cause.direction
        meters = tuple(meter for meter in own.meters if meter not in newer.direction.meters)
        if meters and meters != own.meters:
            self._redirect(cause, Direction(Origin.WATER, meters, own.source))
        elif not meters:
            self.close(cause, now, max(newer.onset, cause.raised + 1), Resolution.ENDED)

    def _widen(self, cause: Cause, more: Sequence[int], now: int) -> None:
        own, columns = cause.direction, self.followers[cause].source.columns
        meters = tuple(dict.fromkeys(meter for meter in (*own.meters, *more) if meter in columns))
        if meters != own.meters:
            self._redirect(cause, self._swap(cause, now) or Direction(Origin.WATER, meters, own.source))

    def _refit(self, cause: Cause, direction: Direction, sign: Sign, now: int) -> None:
        """A leak that grows elsewhere is a second, as is growth once accepted. All else is the same cause."""
        if stretches := two_stretches(self.followers[cause], sign.onset):
            earlier, later = stretches
            cause.shapes[-1] = earlier
            was, grown = (shape.level(np.array([later.since]))[0, 0] for shape in stretches)
            if has_shrunk(earlier, later):
                self.close(cause, now, later.since, Resolution.ENDED)
                return
            apart = not direction.meets(cause.direction)
            second = cause.state is State.ACCEPTED or (cause.direction.origin is Origin.LEAK and apart)
            if second and grown / was > 1 + 2 * tuning.WOBBLE:
                self._open(direction if direction.origin is Origin.LEAK else cause.direction, sign, now)
                return
            cause.shapes.append(later)
            self._schedule(cause, now)
        self._review(cause, now)

    def _review(self, cause: Cause, now: int) -> None:
        if self.followers[cause].is_young and (moved := self._transfer(cause, now)):
            self._redirect(cause, moved)
            return
        young = (self.followers[cause].is_young and len(cause.shapes) == 1) or not cause.direction.plain
        young &= not any(is_beneath(cause, other) for other in self.followers)
        own = cause.direction
        new, *beside = self._reconsidered(cause, now) if young and cause.shape.kind not in CERTAIN else [own]
        parts = [
            replace(cause, name=f"{cause.name} {each.meters[0]}", direction=each, finding=None, told=None)
            for each in beside
        ]
        for part in parts:  # each is fitted with the others set aside
            part.shapes = [unshaped(cause.onset, 1)]
        self.causes += parts
        if (new.origin, new.meters, new.place, new.source) == (own.origin, own.meters, own.place, own.source):
            cause.direction = new
            self._reshape(cause)
        else:
            self._redirect(cause, new)
        for part in parts:
            self._redirect(part, part.direction)
        for each in [cause, *parts] if parts else ():
            if each in self.followers and (pair := self._swap(each, now)):
                self._redirect(each, pair)
        if cause in self.followers:
            self._retire(cause, now)

    def _swap(self, cause: Cause, now: int) -> Direction | None:
        """If two meters each read what the other should, any cause at the second was only half of it."""
        return self._join(*self._inquiry.of_swap(self.followers[cause], self.current(now)), now)

    def _transfer(self, cause: Cause, now: int) -> Direction | None:
        """Its new direction, if it has turned out to be a transfer or has ceased to be one."""
        follower = self.followers[cause]
        if cause.shape.kind in CERTAIN:
            return self._inquiry.of_lapsed_transfer(follower)
        return self._join(*self._inquiry.of_transfer(follower), now)

    def _join(self, pair: Direction | None, halves: Sequence[Cause], now: int) -> Direction | None:
        for other in halves:
            self.close(other, now, other.onset, Resolution.WITHDRAWN)
        return pair

    def _reconsidered(self, cause: Cause, now: int) -> list[Direction]:
        own = cause.direction
        if not (own.origin is Origin.LEAK or own.place or cause.shared) and (pair := self._swap(cause, now)):
            return [pair]
        return self._inquiry.again(self.followers[cause])

    def _reshape(self, cause: Cause) -> None:
        """Fit its latest shape, and with it its onset, and describe it."""
        follower, lead = self.followers[cause], cause.direction.meters[0]
        first = len(cause.shapes) == 1
        if not len((series := follower.series.since(cause.onset if first else cause.shape.since)).time):
            return
        shape, held = fit(follower, series), any(is_beneath(cause, other) for other in self.followers)
        cause.shapes[-1] = cause.shape if held or is_only_the_season(follower, shape) else shape
        if first and not (held or cause.shared) and follower.is_young:
            earlier = [
                each.end or 0
                for each in self.causes
                if each.direction.meters[0] == lead or each.direction.meets(cause.direction)
            ]
            cause.onset = min(max(onset_of(follower), *earlier), cause.raised, int(series.time[-1]))
            series = follower.series.since(cause.onset)
            cause.shapes[-1] = fit(follower, series)
        self.reread(but=cause)
        size = np.abs(
            np.nan_to_num(cause.shape.errors(series) / series.sd)[len(series.time) // 2 :, 0]
        ).mean()
        cause.peak, best = max(cause.peak, follower.visibility(float(size)) / 2), cause.finding
        checked = follower.checked and not is_unsettled(cause, self.precedents, int(series.time[-1]))
        if self._meters[lead].quantity in HEADS and np.nansum(series.error[:, 0]) < 0:
            checked = checked and not began_with_a_leak(follower, self.causes)
        checked = checked and not self._inquiry.is_vouched_for(follower)
        finding = describe(cause, series, checked, self._meters, self._zone, follower.source is self._model)
        # A diagnosis that has stood says more than a later stretch that nothing explains, or than its fading.
        stands = not first and best and finding.kind in VAGUE and best.kind not in VAGUE
        if best and cause.told and (best.kind, best.meters) == (finding.kind, finding.meters):
            stands = finding.kind in VAGUE and abs(finding.size or 0) < abs(best.size or 0) / 2
        if not (stands or (best and has_faded(follower))):
            cause.finding = finding

    def _retire(self, cause: Cause, now: int) -> None:
        """What has faded is over. What lasts, and is no leak and no proven fault, becomes the normal."""
        follower, shape = self.followers[cause], cause.shape
        series = follower.series.since(shape.since)
        if has_faded(follower):
            cause.learnable = True
            outcome = Resolution.ENDED if len(cause.shapes) > 1 else Resolution.WITHDRAWN
            self.close(cause, now, max(shape.since, cause.raised + 1), outcome)
        elif shape.kind is Kind.TRANSFER and len(follower.own) == 2:
            cause.review_at = min(cause.review_at, due := cause.raised + tuning.REZONED)
            if now >= due:
                self._rezone(follower, now)
        elif (
            cause.told is None
            and len(series.time) >= 2 * tuning.LEAST_ROWS
            and (normal := undone_by(cause, self.precedents))
        ):
            self._absorb(cause, now, Resolution.ENDED, steady=True)
            self.precedents.remove(normal)
        elif cause.finding and cause.finding.kind in VAGUE and cause.direction.origin is not Origin.LEAK:
            contradicted = follower.source.habits.checked[follower.own].any() and cause.peak >= tuning.FAINT
            steady = not (set_aside(cause) and (contradicted or cause.direction.may_be_a_leak))
            growing = shape.kind is Kind.DRIFT and cause.peak >= tuning.FAINT
            due = cause.raised + (tuning.NEW_NORMAL if steady and not growing else tuning.GIVE_UP)
            cause.review_at = min(cause.review_at, due)
            if now >= due:
                self._take_as_normal(cause, now)

    def _take_as_normal(self, cause: Cause, now: int) -> None:
        """With the suspects that agree with it, which would otherwise be left at odds with the new normal."""
        together = [cause, *(each.cause for each in self.current(now) if self._inquiry.agrees(each, [cause]))]
        steady = all(each.shape.kind in ADDITIVE for each in together)
        for each in together:
            if steady:
                self._absorb(each, now, Resolution.NEW_NORMAL, steady=True)
                self.precedents.append(each)
            else:  # no amount stands for it, so its rows are learned as they are
                self.let_go(each, now)

    def _is_hiding(self, follower: Follower) -> bool:
        """Give it any shape that explains the quiet rows too, as a wrong gain does while a pump rests."""
        cause, before = follower.cause, follower.cause.shape
        if cause.state is State.OPEN and (water := self._inquiry.as_water(follower)):
            self._redirect(cause, water)
            return bool(self.followers[cause].course().ending[-1] < 1)
        series = follower.series.since(before.since)
        if cause.direction.origin is Origin.METER and cause.state is State.OPEN and len(series.time):
            cause.shapes[-1] = shape = fit(follower, series)
            if (
                shape.kind not in (before.kind, *ADDITIVE, Kind.INCONSISTENT)
                and follower.course().ending[-1] < 0.5
            ):
                self._reshape(cause)
                return bool(follower.course().ending[-1] < 1)
            cause.shapes[-1] = before
        return False

    def _end(self, follower: Follower, now: int) -> None:
        """What was faint and went by itself was noise, and what nothing contradicts is the plant's way."""
        cause = follower.cause
        unproven = cause.direction.origin is Origin.METER and not follower.checked
        faint = cause.is_faint(follower.end()) or is_a_repeat(cause, self.precedents, now)
        # Of one that has lasted, only the last rows are left to learn, and they would seem a step.
        ordinary = (faint or (unproven and cause.state is State.OPEN)) and follower.is_young
        cause.learnable = ordinary and cause.shape.kind not in CERTAIN
        self.close(cause, now, follower.end(), Resolution.ENDED)

    def _rezone(self, follower: Follower, now: int) -> None:
        cause, (taker, giver) = follower.cause, follower.own.tolist()
        assert isinstance(follower.source, Learner)
        follower.source.move(giver, taker, cause.shape.factor, float(cause.shape.offset[0]), cause.onset)
        self.close(cause, now, now, Resolution.NEW_NORMAL)
        self.causes.remove(cause)

    def _absorb(self, cause: Cause, now: int, outcome: Resolution, steady: bool) -> None:
        for source in self._sources.values():
            amounts = effect(cause, np.array([now]), source.columns, self._model)[0]
            if source is self._model and source.name != cause.direction.source:
                amounts *= not self._inquiry.is_denied_by(self._model, cause, amounts, now)
            amounts[np.isin(source.columns, [] if steady else set_aside(cause))] = np.nan
            if amounts.any():
                source.absorb(amounts, cause.onset)
        self.close(cause, now, now, outcome)
        self.causes.remove(cause)


def _hand_over(cause: Cause, heir: Cause) -> None:
    """The event that was raised for one cause goes on as another's."""
    assert cause.told is not None
    heir.name, cause.name, heir.told, heir.inherited = cause.name, heir.name, cause.told, cause.told.start
    heir.finding = heir.finding and replace(heir.finding, start=cause.told.start)
