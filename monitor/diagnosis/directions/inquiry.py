"""Asks in which direction a sign or an open cause lies. It changes nothing: the tracker decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.diagnosis.causes.cause import RIVAL_AMONG, Cause, Direction, Origin
from monitor.diagnosis.causes.corrections import correction, set_aside
from monitor.diagnosis.causes.kinship import VAGUE
from monitor.diagnosis.courses.fitting import are_proven_wrong, fit, swapped_with
from monitor.diagnosis.courses.follower import Follower
from monitor.diagnosis.courses.shapes import CERTAIN, is_swapped, is_transfer, swap_or_transfer
from monitor.diagnosis.directions.attribution import Answer, Question, attribute, through_its_inlet
from monitor.diagnosis.directions.likelihood import size_along
from monitor.diagnosis.signs.scan import Sign
from monitor.diagnosis.source import Model, Source
from monitor.diagnosis.tuning import BORNE_OUT, BRIEF, BURST_SPAN, LIKELY, WOBBLE
from monitor.domain.arrays import Floats
from monitor.domain.averages import mean_or_zero
from monitor.domain.findings import Kind
from monitor.domain.meters import Meter
from monitor.domain.saved import places


@dataclass(frozen=True, slots=True)
class Inquiry:
    meters: Sequence[Meter]
    sources: Mapping[str, Source]
    model: Model | None
    causes: Sequence[Cause]  # the tracker's own list

    def follower(self, cause: Cause, direction: Direction, without: Sequence[Cause] = ()) -> Follower:
        """Of the cause as it is or, on trial, as it would be in another direction."""
        followed = cause if direction is cause.direction else replace(cause, direction=direction)
        causes = [each for each in self.causes if each not in without] if without else self.causes
        return Follower(followed, self.sources[direction.source], self.model, self.meters, causes)

    def of_sign(self, sign: Sign, but: Cause | None) -> tuple[Answer, Direction]:
        """The answer, and its direction in the source that can best follow it."""
        meter, known = sign.column, [each for each in self.causes if each is not but]
        question = Question(sign.onset, known, meter, shared=sign.shared)
        answer = attribute(question, sign.source, self.model, self.meters)
        # A gauge that the model cannot fit keeps its rivals, but a rule that is broken has none.
        broken = sign.breach and not (sign.source is self.model and answer.direction.meters == (meter,))
        stuck = sign.breach and not sign.breach.summary and meter not in answer.direction.meters
        if (stuck or not answer.plain) and meter >= 0 and (broken or meter not in answer.direction.meters):
            share = 1.0 if sign.breach else 0.5
            answer = Answer(Direction(Origin.METER, (meter,), sign.source.name, share=share), answer.odds)
        direction = answer.direction if sign.breach else self._best_followed(answer.direction)
        proven = sign.breach and direction.origin is Origin.METER
        return answer, replace(direction, plain=bool(answer.plain or proven or not self._must_be_plain(sign)))

    def of_sequel(self, cause: Cause, end: int) -> Direction | None:
        """Other trouble at the same place, since this cause ended."""
        if not (self.model and cause.direction.place):
            return None
        answer = attribute(Question(end, self.causes), self.model, self.model, self.meters)
        new = answer.direction
        return (
            new
            if answer.plain and new.meets(cause.direction) and new.place != cause.direction.place
            else None
        )

    def of_swap(
        self, follower: Follower, current: Sequence[Follower]
    ) -> tuple[Direction | None, list[Cause]]:
        """The two meters that each read what the other should, and the causes at the second."""
        cause, own, discrete = follower.cause, follower.cause.direction, follower.source.habits.discrete
        pair = Direction(Origin.METER, (own.meters[0], swapped_with(follower)), own.source, share=1.0)
        halves = [
            each
            for each in self.causes
            if each is not cause and each.end is None and each.direction.meters == pair.meters[1:]
        ]
        # Where statuses have changed too, it is pumps that have changed places.
        pumps = any(discrete[each.own].any() for each in current if each.source is follower.source)
        if pumps or pair.meters[1] < 0:
            return None, []
        trial = self.follower(cause, pair, halves)
        if not is_swapped(series := trial.series.since(cause.onset)):
            return None, []
        # It may yet prove a transfer, which is measured at the inlet that has risen.
        turned = trial.is_between_districts and np.nansum(series.error[:, 0]) < 0
        return replace(pair, meters=pair.meters[::-1]) if turned else pair, halves

    def is_vouched_for(self, follower: Follower) -> bool:
        """Whether a suspect meter agrees with the model's fit to the others, or with the other suspects."""
        cause, model = follower.cause, self.model
        if model and follower.source is not model and _is_a_suspect_meter(cause):
            series = follower.series.since(cause.shape.since)
            most = model.most_error(cause.direction.meters[0], series.time)
            # A true error is beyond it in hardly any row, whereas many rows' fits are too loose to say.
            if (np.abs(series.error[:, 0]) > most).sum() > WOBBLE * len(most):
                return True
        return self.agrees(follower, [each for each in self.causes if (each.end or np.inf) > cause.onset])

    def agrees(self, follower: Follower, causes: Sequence[Cause]) -> bool:
        """Whether most of a suspect meter's error goes, once the suspects among these are believed."""
        cause = follower.cause
        suspects = [each for each in causes if each.direction.unexplained or _is_a_suspect_meter(each)]
        if not (_is_a_suspect_meter(cause) and (others := [each for each in suspects if each is not cause])):
            return False
        without, with_them = (
            mean_or_zero(np.abs(each.series.since(cause.shape.since).error))[0]
            for each in (follower, self.follower(cause, cause.direction, others))
        )
        return bool(with_them < without / 2)

    def is_denied_by(self, model: Model, cause: Cause, amounts: Floats, now: int) -> bool:
        """Whether a model has lately seen under half of the amounts that a baseline has measured."""
        if not model.can_answer:
            return False
        rest = correction([each for each in self.causes if each is not cause], model.columns, model)
        return size_along(amounts, model.level(rest, max(cause.onset, now - BURST_SPAN))) < 0.5

    def of_transfer(self, follower: Follower) -> tuple[Direction | None, list[Cause]]:
        """The inlet that has gained what another has lost, that other, and the other causes at the two."""
        cause, source, rows = follower.cause, follower.source, follower.source.rows
        if rows.time[-1] - cause.raised < BRIEF or not (neighbours := follower.neighbours).any():
            return None, []
        lead, first = cause.direction.meters[0], rows.row(cause.raised)
        young = [each for each in self.causes if each.end is None and each.raised >= cause.onset]
        older = [each for each in self.causes if each not in young and each is not cause]
        correct = correction(older, source.columns, None, aside=[lead])
        found = source.residuals(correct, first)
        z = mean_or_zero((correct(rows.time[first:], rows.readings[first:]) - found.expected) / found.sd)
        rising = np.nansum(follower.series.error[first:, 0]) > 0
        against = np.where(neighbours, -z if rising else z, 0.0)
        if against.max() < BORNE_OUT:
            return None, []
        other = int(source.columns[against.argmax()])
        pair = Direction(Origin.METER, (lead, other) if rising else (other, lead), source.name, share=1.0)
        halves = [each for each in young if each is not cause and each.direction.meters[0] in pair.meters]
        if not cause.told and any(each.told for each in halves):  # the event that has been raised goes on
            return None, []
        series = self.follower(cause, pair, halves).series.since(cause.raised)
        moved = is_transfer(series) and swap_or_transfer(series).kind is Kind.TRANSFER
        return (pair, halves) if moved else (None, [])

    def of_lapsed_transfer(self, follower: Follower) -> Direction | None:
        """If only the rise has lasted, the fall beside it was chance, and the rise may be a leak."""
        cause, series = follower.cause, follower.series.since(follower.cause.raised)
        if cause.shape.kind is not Kind.TRANSFER or len(follower.own) < 2 or not len(series.time):
            return None
        gained, lost = mean_or_zero(series.error) * [1, -1]
        if lost > gained / 2:
            return None
        question = Question(
            cause.onset, [each for each in self.causes if each is not cause], cause.direction.meters[0]
        )
        return replace(through_its_inlet(question, follower.source, True, self.meters), share=LIKELY)

    def as_water(self, follower: Follower) -> Direction | None:
        """By day, pressures follow a district's flow, so a change in its water is not at odds with them.

        What seemed an error in an inlet's meter is such a change, if the flow has not gone back as it ended.
        """
        cause, own, source = follower.cause, follower.cause.direction, follower.source
        modelled = self.model and own.meters[0] in self.model.columns
        inlet = len(own.meters) == 1 and follower.own[0] in source.candidates.lead
        if own.origin is not Origin.METER or cause.shape.kind in CERTAIN or modelled or not inlet:
            return None
        onset, end = max(cause.onset, int(source.rows.time[0])), follower.end()
        rising = np.nansum(follower.series.since(onset).error) * source.habits.outward[follower.own[0]] > 0
        others = [each for each in self.causes if each is not cause]
        new = through_its_inlet(Question(onset, others, own.meters[0]), source, bool(rising), self.meters)
        trial = self.follower(cause, new := replace(new, share=0.5))
        series = trial.series.since(onset)
        if not len((before := series[series.time < end]).time):
            return None
        trial.cause.shapes = [fit(trial, before).levelled(end)]
        return new if trial.absence()[source.rows.row(end) :].sum() < 0 else None

    def again(self, follower: Follower) -> list[Direction]:
        """Its direction, by all the rows since its onset, and those of any causes that it hid."""
        cause, own, additive = follower.cause, follower.cause.direction, follower.cause.shape.additive
        others = [each for each in self.causes if each is not cause]
        if own.origin is not Origin.METER:
            alone = self.follower(cause, Direction(Origin.METER, own.meters[:1], own.source))
            series = alone.series.since(cause.onset)
            additive = fit(alone, series).additive if len(series.time) else 0.5
        echoed = RIVAL_AMONG in own.rivals
        question = Question(cause.onset, others, own.meters[0], own.place, additive, cause.shared, echoed)
        answer = attribute(question, follower.source, self.model, self.meters)
        plain = own.plain or answer.plain
        own, new = replace(own, plain=plain), replace(answer.direction, plain=plain)
        expected = own.may_be_a_leak and new.origin is Origin.LEAK and not new.place
        if not (answer.plain or expected) and (new.origin, new.meters) != (own.origin, own.meters):
            return [own]
        if new.origin is not own.origin and not own.rivals and new.rivals:
            return [own]  # doubt does not undo what was plain
        if new.origin is Origin.METER and any(
            new.meters[0] in set_aside(each) for each in others if not each.end
        ):
            return [own]
        if new.unexplained:  # a cause that has a shape is better than no explanation
            return [own if own.unexplained or cause.shape.kind is not Kind.INCONSISTENT else new]
        if new.origin is Origin.METER and own.origin is Origin.WATER:
            # Meters seldom go wrong together, so each must be proven wrong before they are told apart.
            trial = self.follower(cause, replace(new, meters=(*new.meters, *answer.beside)))
            parts = [replace(new, meters=(meter,)) for meter in trial.cause.direction.meters]
            proven = are_proven_wrong(trial, trial.series.since(cause.onset))
            return parts if proven and not self.is_vouched_for(trial) else [own]
        return [new]

    def _must_be_plain(self, sign: Sign) -> bool:
        """A model's thresholds rest on days of history, and a fall is raised without a second row."""
        return sign.source is self.model or sign.shared

    def _best_followed(self, direction: Direction) -> Direction:
        """A baseline knows a meter's habits, as a model does not."""
        for source in self.sources.values():
            if source is not self.model and source.thresholds and not direction.place:
                at = places(direction.meters, source.columns.tolist())
                if (at >= 0).all() and source.habits.ready[at].all() and len(source.rows):
                    return replace(direction, source=source.name)
        return direction


def _is_a_suspect_meter(cause: Cause) -> bool:
    """One that has been proven wrong neither excuses another nor is excused."""
    proven = cause.shape.kind in CERTAIN or (cause.told and cause.told.kind not in VAGUE)
    return cause.direction.origin is Origin.METER and not proven
