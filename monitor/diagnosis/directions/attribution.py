"""From the hypotheses' odds to a direction: a meter, a leak, another change in the water, or none known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from monitor.diagnosis import tuning
from monitor.diagnosis.causes.cause import (
    RIVAL_AMONG,
    RIVAL_LEAK,
    RIVAL_REPAIR,
    Cause,
    Direction,
    Origin,
    State,
)
from monitor.diagnosis.causes.corrections import booked_doubt, correction
from monitor.diagnosis.directions.likelihood import Hypotheses, Weighed
from monitor.diagnosis.source import Model, Source
from monitor.diagnosis.tuning import BORNE_OUT, LEAST_ROWS, LOOSE, MISFIT, RARE_PRICE, STANDS_OUT, WOBBLE
from monitor.domain.arrays import Bools, Floats
from monitor.domain.meters import FLOWS, HEADS, Meter

_PLAIN = tuning.AT_ONCE_PRICE + tuning.FAVOUR
_STILL = _PLAIN  # the odds against a meter that has stood still for as long as is believable


@dataclass(frozen=True, slots=True)
class Question:
    """What has changed since the onset, that these causes do not account for?"""

    onset: int
    causes: Sequence[Cause]
    meter: int = -1  # among the site's: the one that showed it, or is believed to be its lead
    place: str = ""  # that it is believed to be at
    additive: float = 0.5  # the share of the likelihood that a step or a ramp has at that meter
    shared: bool = False  # it is known to be no one meter's
    echoed: bool = False  # other loggers fell with that meter at its onset


@dataclass(frozen=True, slots=True)
class Answer:
    direction: Direction
    odds: float  # against nothing having changed
    beside: tuple[int, ...] = ()  # other meters that went wrong with it

    @property
    def plain(self) -> bool:
        return self.odds > _PLAIN


def attribute(question: Question, source: Source, model: Model | None, meters: Sequence[Meter]) -> Answer:
    """The model, which knows places, answers for whatever it can see."""
    on_model = model and model.can_answer and (question.meter < 0 or question.meter in model.columns)
    if (
        model
        and on_model
        and source is not model
        and (answer := _Inquiry(question, model, model, meters).answer()).plain
    ):
        direction = answer.direction
        if direction.place or direction.meters[0] not in source.columns:
            return answer
        # What has no place is followed by the source that raised it, which has shown that it sees it best.
        own, beside = (
            [at for at in each if at in source.columns] for each in (direction.meters, answer.beside)
        )
        return Answer(replace(direction, meters=tuple(own), source=source.name), answer.odds, tuple(beside))
    return _Inquiry(question, source, model, meters).answer()


def through_its_inlet(question: Question, source: Source, rising: bool, meters: Sequence[Meter]) -> Direction:
    """More or less water in the district that the question's meter feeds, by a baseline's signature."""
    row = int(np.argmax(source.columns[source.candidates.lead] == question.meter))
    return _Inquiry(question, source, None, meters).of_water(row, rising, np.empty(0))


class _Inquiry:
    def __init__(
        self, question: Question, source: Source, model: Model | None, meters: Sequence[Meter]
    ) -> None:
        self._question, self._source, self._model = question, source, model if source is model else None
        self._meters = [meters[column] for column in source.columns]
        rows, columns, causes = source.rows, source.columns, question.causes
        onset = min(rows.row(question.onset), len(rows) - 1)
        mended = columns.tolist() if question.shared else [question.meter]
        observations = source.observe(correction(causes, columns, model, mended), onset)
        self._candidates = source.candidates.first(len(observations[0].signatures))
        # No open cause is subtracted exactly.
        doubt, time, readings = np.zeros((len(columns),) * 2), rows.time[onset:], rows.readings[onset:]
        whole = correction([], columns, model)(time, readings)
        for cause in (each for each in causes if each.state is not State.CLOSED):
            taken = np.nan_to_num(whole - correction([cause], columns, model, mended)(time, readings))
            loose = WOBBLE if cause.direction.place or cause.direction.origin is Origin.METER else LOOSE
            beside = loose * taken * (columns != cause.direction.meters[0])
            doubt += (
                WOBBLE**2 * taken.T @ taken + beside.T @ beside + np.diag((beside**2).sum(axis=0))
            ) / len(time)
        if (booked := booked_doubt(columns, model)) is not None:
            doubt += np.diag(booked**2)
        self._observations = [replace(each, covariance=each.covariance + doubt) for each in observations]

    def answer(self) -> Answer:
        question, candidates, count = self._question, self._candidates, len(self._meters)
        hypotheses, lead = Hypotheses(self._observations, candidates), self._source.columns == question.meter
        believed = (candidates.lead >= 0) & lead[candidates.lead]
        if question.place and question.place in candidates.places:
            believed[candidates.places.index(question.place)] = True
        weighed = hypotheses.weigh(favoured := np.r_[lead & (not question.place), believed, believed])
        leak = np.r_[np.zeros(count, bool), candidates.outflow, np.zeros_like(believed)]
        # A leak adds to a meter's reading, where a wrong meter may do anything.
        odds = weighed.odds + leak * np.log(2 * question.additive + np.exp(-2 * RARE_PRICE))
        # Water does not hold a reading still.
        odds[:count] += _STILL * np.minimum(self._source.rows.run[-1] / self._source.habits.longest_run, 1.0)
        odds[:count] -= np.inf if question.shared else 0.0
        # Rows are not independent and no signature is exact, so the odds overstate what is known.
        shares = softmax(np.append(odds, weighed.unexplained) / (1 + MISFIT * np.sqrt(max(odds.max(), 0))))
        strength, best, leaks = (
            float(max(odds.max(), weighed.unexplained)),
            int(np.argmax(shares)),
            np.flatnonzero(leak),
        )
        if question.place:  # a leak's first place was chosen on the least evidence
            odds[leaks] -= tuning.FAVOUR * favoured[leaks]
        # Many places share the odds for a leak, and many those for a link.
        whole, kin = np.r_[np.zeros(count, bool), candidates.whole, candidates.whole], np.array([best])
        for family in (leaks, np.flatnonzero(whole)):
            if len(family) and shares[family].sum() >= shares[kin].sum():
                kin, best = family, int(family[np.argmax(odds[family])])
        if best == len(odds) or (question.shared and odds[best] < _PLAIN):
            return Answer(self._unexplained(weighed), strength)
        share, shares[kin] = float(shares[kin].sum()), 0.0
        rivals = self._rivals(shares[:-1], leak, whole)
        if best < count:
            among = np.r_[np.ones(count, bool), ~candidates.outflow & ~candidates.whole]
            twins = [self._named(at) for at in hypotheses.twins(best, among)] if self._model else []
            if self._fell_with_its_neighbours(hypotheses, weighed, best):
                twins.append(RIVAL_AMONG)
            share, rivals = share / (1 + len(twins)), tuple(dict.fromkeys([*twins, *rivals]))
            first, *beside = self._source.columns[
                [best, *(at for at in weighed.beside if at != best)]
            ].tolist()
            return Answer(
                Direction(Origin.METER, (first,), self._source.name, "", share, rivals),
                strength,
                tuple(beside),
            )
        row = (best - count) % len(believed)
        alike = (candidates.outflow == candidates.outflow[row]) & (candidates.whole == candidates.whole[row])
        own = np.where(alike, odds[best - row :][: len(believed)], -np.inf)
        direction = self.of_water(row, bool(leak[best]), own)
        return Answer(replace(direction, share=share, rivals=rivals), strength)

    def _fell_with_its_neighbours(self, hypotheses: Hypotheses, weighed: Weighed, meter: int) -> bool:
        """A wrong gauge moves no other. A leak among several has no signature that a baseline could learn."""
        gauge = self._model is None and self._meters[meter].quantity in HEADS
        # Demand blurs their fall as time goes on, so after the onset it is enough that they are still down.
        least = 0.0 if self._question.echoed else BORNE_OUT
        return bool(gauge and weighed.moved[meter] < 0 and hypotheses.echo(meter) < -least)

    def _unexplained(self, weighed: Weighed) -> Direction:
        size = -weighed.moved if self._question.shared else np.abs(weighed.moved)
        moved = np.argsort(-size, kind="stable")[
            : max(int((size > min(STANDS_OUT, size.max() / 2)).sum()), 1)
        ]
        return Direction(Origin.WATER, tuple(self._source.columns[moved].tolist()), self._source.name)

    def of_water(self, row: int, leak: bool, odds: Floats) -> Direction:
        source, last = self._source, self._observations[-1]
        signature, origin = last.signatures[row], Origin.LEAK if leak else Origin.WATER
        if (
            self._model is None
        ):  # all of its district's meters may yet move, and none should vouch for its inlet
            spread = last.signatures[np.argmax(self._candidates.lead == self._candidates.lead[row])]
            signature = np.where(signature != 0, signature, spread)
        felt = np.abs(signature) / np.sqrt(last.covariance.diagonal())
        order = np.argsort(-felt, kind="stable")[: max(np.count_nonzero(felt), 1)].tolist()
        if self._model is None:
            lead, beside = self._candidates.lead[row], source.habits.beside
            inlets = [lead, *(at for at in order if beside[lead, at])]
            order = list(dict.fromkeys([*inlets, *order]))
            shares = (1.0, *(signature[order[1:]] / signature[inlets].sum()).tolist())
            named = tuple(source.columns[order].tolist())
            return Direction(origin, named, source.name, signature=shares, inlets=len(inlets))
        # The inlets that a good part of its water passes come first.
        inlets = [
            at
            for at in order
            if leak and self._meters[at].quantity in FLOWS and abs(signature[at]) > 2 * WOBBLE
        ]
        meters = source.columns[list(dict.fromkeys([*inlets, *order[:LEAST_ROWS]]))]
        location = self._model.locate(odds, odds >= odds[row] - MISFIT**2 * abs(odds[row]) - RARE_PRICE)
        return Direction(
            origin, tuple(meters.tolist()), source.name, self._candidates.places[row], location=location
        )

    def _rivals(self, shares: Floats, leak: Bools, whole: Bools) -> tuple[str, ...]:
        repair = np.roll(leak, len(self._candidates.lead)) & (self._model is None)
        families = (RIVAL_LEAK, leak), (RIVAL_REPAIR, repair), ("a valve shut or opened", whole)
        rivals = [words for words, family in families if shares[family].sum() > WOBBLE]
        others = np.argsort(-shares * ~(leak | whole), kind="stable")[:LEAST_ROWS].tolist()
        rivals += [self._named(at) for at in others if shares[at] > WOBBLE and not (leak[at] or whole[at])]
        return tuple(filter(None, rivals))

    def _named(self, hypothesis: int) -> str:
        if hypothesis < len(self._meters):
            return f"an error in {self._meters[hypothesis].tag}"
        place = self._candidates.places[(hypothesis - len(self._meters)) % len(self._candidates.lead)]
        return place and f"a change at {place}"
