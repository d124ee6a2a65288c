"""The contract between the judge and whatever makes residuals: a learned baseline, or a model.

Values are in SI. A source's arrays have a column for each of its own meters, and a row for each row in its
quarantine.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Protocol, Self, runtime_checkable

import numpy as np

from monitor.diagnosis.pace import Pace
from monitor.diagnosis.quarantine import Quarantine
from monitor.diagnosis.signs.thresholds import Thresholds
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.findings import Area, Finding

# From times and readings to the readings less the known causes: NaN where a meter is set aside.
Correction = Callable[[Ints, Floats], Floats]


@dataclass(frozen=True, slots=True)
class Residuals:
    """A probe is a direction g that is watched at every row. Its z is gᵀΣ⁻¹r / √(gᵀΣ⁻¹g)."""

    z: Singles  # rows by probes; NaN where there is nothing to test
    doubt: Singles  # the share of each z's variance that averaging may not reduce
    expected: Floats  # rows by meters: each from the others
    sd: Floats
    breach: Floats  # rows by meters: from 1 up, it breaks a rule that needs no residual


@dataclass(frozen=True, slots=True)
class Breach:
    onset: int  # a row
    summary: str = ""  # none where the meter's own shape will say it


@dataclass(frozen=True, slots=True)
class Observation:
    """A mean residual r since an onset, its covariance Σ, and the signatures g that it is compared with."""

    residual: Floats  # NaN where there is none
    covariance: Floats
    signatures: Floats  # candidates by meters: what one unit of each does. The last may be left out


@dataclass(frozen=True, slots=True)
class Candidates:
    """What a source knows may happen to the water. The judge adds an error in each meter."""

    places: Sequence[str]  # in a model; empty for a signature that was learned
    outflow: Bools  # it is a leak, where its size is positive
    lead: Ints  # the meter that a learned signature is measured at, and otherwise −1
    price: Floats  # minus the logarithm of its prior chance
    restraint: Floats  # the prior precision of its size: what moves no meter would explain anything
    whole: Bools  # it happens wholly or not at all, as a link is shut, so that prior is about a size of ±1

    def first(self, count: int) -> Self:
        return type(self)(*(getattr(self, each.name)[:count] for each in fields(self)))


@dataclass(frozen=True, slots=True)
class Habits:
    """What a source knows of each meter."""

    ready: Bools  # it can be judged
    low: Floats  # the range that it has kept
    high: Floats
    checked: Bools  # the others would have moved too, had the water done what this one says
    discrete: Bools  # it is right or wrong, and never a little off
    additive: Bools  # a change in the water can shift it, as it cannot a tank's level or a pump's flow
    smooth: Bools  # water cannot make it jump, so its own past checks a sudden change
    longest_run: Floats  # of one unchanged value, that is believable
    outward: Floats  # the sign that a leak has at a flow meter
    beside: Bools  # meters by meters: inlets whose flows add up, if one signature has both

    @classmethod
    def unknown(cls, meters: int) -> Self:
        everywhere, yes = np.full(meters, np.inf), np.ones(meters, bool)
        return cls(
            yes,
            -everywhere,
            everywhere,
            yes,
            ~yes,
            yes,
            ~yes,
            everywhere,
            np.ones(meters),
            np.broadcast_to(False, (meters, meters)),
        )


@dataclass(frozen=True, slots=True)
class Location:
    elements: tuple[str, ...] = ()  # the likeliest few
    area: Area = field(default_factory=Area)
    district: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """A cause at a node, as a ledger is told of it."""

    name: str
    place: str
    onset: int
    end: int | None
    size: float  # m³/s, and negative where less is drawn
    signature: Floats
    sudden: bool
    known: bool  # as a leak, to an operator


@dataclass(frozen=True, slots=True)
class Booked:
    """A leak that a ledger is sure of."""

    name: str
    place: str
    onset: int
    end: int | None
    size: float
    growth: float | None  # in a day
    share: float  # of the likelihood, that a leak has
    meters: tuple[int, ...]
    location: Location
    placed: bool  # among all the nodes, by the ledger's own days


class Books(Protocol):
    """A model's ledger. It follows leaks from day to day, and takes them off the readings."""

    @property
    def is_due(self) -> bool:
        """A day has closed, so `review` and then `settle` it."""

    @property
    def is_ready(self) -> bool:
        """It has days enough to find a leak by itself, and they are still coming."""

    @property
    def leaks(self) -> Sequence[Booked]: ...

    @property
    def doubt(self) -> Floats:
        """How far out its `effect` may be at each meter, while the sources have yet to learn that."""

    def effect(self, time: Ints) -> Floats | None:
        """Rows by the model's meters: what its leaks add. None if it never had any."""

    def review(self, claims: Sequence[Claim]) -> dict[str, str]:
        """For each claim that it has seen a whole day of, the leak that goes on from it, if there is one."""

    def settle(self, level: Observation, released: Floats) -> None:
        """Take off the leaks as they now stand, and their share of the `level` that the day left.

        `released` is what the causes that were just handed over added to each meter that day.
        """

    def alike(self, claim: Claim, loosely: bool = False) -> Sequence[Booked]: ...

    def repair(self, name: str, onset: int, signature: Callable[[Ints], Floats]) -> None:
        """End a leak, and take it off no reading since."""


class Source(Protocol):
    name: str
    columns: Ints  # where its meters are among the site's
    pace: Pace
    rows: Quarantine

    @property
    def thresholds(self) -> Thresholds | None:
        """None until it can give residuals."""

    @property
    def room(self) -> int:
        """The rows that it can take before it must `roll`."""

    @property
    def candidates(self) -> Candidates: ...

    @property
    def habits(self) -> Habits: ...

    def residuals(self, correct: Correction, first: int) -> Residuals:
        """Of the rows from `first` on."""

    def shown(self, expected: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """Those estimates and their spreads, as users should see them."""

    def observe(self, correct: Correction, onset: int) -> list[Observation]: ...

    def probe_of(self, meter: int, alone: bool) -> int:
        """The probe whose noise is most like this meter's error, set aside alone or with others."""

    def breaches(self, correct: Correction) -> Floats:
        """Rows by meters: above a half for as long as a breach lasts."""

    def breach(self, correct: Correction, meter: int) -> Breach:
        """The rule that this meter breaks in the latest row."""

    def roll(self, correct: Correction, level: Floats | None) -> bool:
        """Learn from the rows that are old enough, and say whether residuals or thresholds have changed.

        `level` is each probe's slow mean, or None while a cause is open.
        """

    def absorb(self, amounts: Floats, onset: int) -> None:
        """Take a change since this time as the normal. A meter whose amount is NaN learns afresh."""


@runtime_checkable
class Learner(Protocol):
    """A source that knows its meters only by their history."""

    def move(self, giver: int, taker: int, share: float, steady: float, onset: int) -> None:
        """Take it as the normal that a share of one inlet's flow, and a steady amount, passes another."""


class Model(Source, Protocol):
    """A source that knows places."""

    @property
    def books(self) -> Books | None: ...

    def most_error(self, meter: int, time: Ints) -> Floats:
        """The largest error in this meter, among the site's, that each row's fit left possible, or NaN."""

    @property
    def can_answer(self) -> bool:
        """Whether it has rows, and has predicted any."""

    def level(self, correct: Correction, since: int) -> Observation:
        """The mean of the rows since this time."""

    def repairs(self, correct: Correction, since: int, leaks: Sequence[Booked]) -> Floats:
        """The log odds that each was repaired then, or 0 where some other change explains far more."""

    @property
    def conditions(self) -> Mapping[str, Finding]:
        """By name, what is amiss with the latest row's estimate itself."""

    def signature(self, place: str, time: Ints) -> Floats:
        """Rows by meters, at any times."""

    def outflow(self, correct: Correction, place: str, first: int) -> tuple[Floats, Floats, int]:
        """The size of a cause at this place in each row, its standard error, and the probe most like it."""

    def locate(self, odds: Floats, alike: Bools) -> Location:
        """From each candidate's log odds."""
