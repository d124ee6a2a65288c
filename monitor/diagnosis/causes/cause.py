"""One cause of trouble, and the states that it passes through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np

from monitor.diagnosis.courses.shapes import CERTAIN, Shape
from monitor.diagnosis.source import Location
from monitor.diagnosis.tuning import BRIEF, CLIP, FAINT
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Area, Finding

RIVAL_LEAK, RIVAL_REPAIR = "a leak close to it", "the repair of a leak close to it"
RIVAL_AMONG = "a leak among the loggers that fell with it"


class Origin(StrEnum):
    METER = "meter"  # one meter, or two that are swapped
    LEAK = "leak"
    WATER = "water"  # any other change that several meters share


class State(StrEnum):
    SUSPECTED = "suspected"  # one odd row, which a second must confirm
    OPEN = "open"
    ACCEPTED = "accepted"  # a known outflow, which is still subtracted
    CLOSED = "closed"  # kept while any source still has its rows


NEXT = {
    State.SUSPECTED: {State.OPEN, State.CLOSED},
    State.OPEN: {State.ACCEPTED, State.CLOSED},
    State.ACCEPTED: {State.CLOSED},
    State.CLOSED: set(),
}


@dataclass(frozen=True, slots=True)
class Direction:
    """Where a cause lies among the meters, and how sure that is."""

    origin: Origin
    meters: tuple[int, ...]  # among the site's, the one that it is measured at first
    source: str  # that follows it
    place: str = ""  # in a model, which then gives its signature
    share: float = 0.0  # of the likelihood, that its kind of origin has
    rivals: tuple[str, ...] = ()  # what would look the same, in words
    location: Location = field(default_factory=Location)
    signature: tuple[float, ...] = ()  # if it was learned: each meter's change for one of the first's
    inlets: int = 1  # of its first meters, whose sum stands in the first one's place
    plain: bool = True  # unless it has yet to show that it fits far better than no change

    @property
    def may_be_a_leak(self) -> bool:
        return RIVAL_LEAK in self.rivals or RIVAL_AMONG in self.rivals

    @property
    def may_be_the_water(self) -> bool:
        return self.may_be_a_leak or RIVAL_REPAIR in self.rivals

    @property
    def unexplained(self) -> bool:
        return self.origin is Origin.WATER and not self.place

    def meets(self, other: Self) -> bool:
        """Whether the two may be at one place in a model."""
        own, theirs = ({*each.location.area.nodes} or {*each.location.elements} for each in (self, other))
        return not own.isdisjoint(theirs)

    def apart(self, values: Floats) -> Floats:
        """Rows by its meters, with the first inlet's own part in place of the sum."""
        if self.inlets == 1:
            return values
        first = values[:, 0] - values[:, 1 : self.inlets].sum(axis=1)
        return np.column_stack([first, values[:, 1:]])


@dataclass(slots=True, eq=False)
class Cause:
    """Only the tracker changes it. Instants are in UTC."""

    name: str
    state: State
    direction: Direction
    onset: int
    raised: int
    review_at: int
    shapes: list[Shape] = field(default_factory=list)  # one for each stretch of its life, the earliest first
    end: int | None = None
    inherited: int | None = None  # the start of the unexplained event that it carries on
    probe: int = -1  # of its source, that raised it
    breach: str | None = None  # the rule that it broke, in words if there are any
    shared: bool = False  # several meters stepped at its onset, so it is no one meter's
    peak: float = 0.0  # its highest score
    learnable: bool = False  # it has ended, and is something that the plant does
    finding: Finding | None = None  # its best diagnosis so far
    told: Finding | None = None

    @property
    def shape(self) -> Shape:
        return self.shapes[-1]

    @property
    def is_plain(self) -> bool:
        return self.direction.plain or self.shape.kind in CERTAIN or self.peak >= 2 * FAINT

    def is_faint(self, now: int) -> bool:
        """Whether noise may be all that it is. A customer's draw swells and ebbs, and can do more."""
        swelled = self.direction.origin is Origin.METER and self.onset < self.raised
        return self.peak < (CLIP if swelled and now < self.onset + BRIEF else FAINT)

    def amounts(self, time: Ints) -> Floats:
        """Rows by its meters, or by its place: the additive part of its effect, whether or not it lasts."""
        amounts = self.shapes[0].level(time)
        for shape in self.shapes[1:]:
            amounts = np.where((time >= shape.since)[:, None], shape.level(time), amounts)
        return amounts

    def save(self, tags: Sequence[str]) -> dict[str, Any]:
        """As a JSON value."""
        direction, location = self.direction, self.direction.location
        return {
            "name": self.name,
            "state": self.state.value,
            "origin": direction.origin.value,
            "meters": [tags[meter] for meter in direction.meters],
            "source": direction.source,
            "place": direction.place,
            "share": direction.share,
            "rivals": list(direction.rivals),
            "location": [list(location.elements), list(location.area.nodes), list(location.area.pipes)],
            "signature": list(direction.signature),
            "inlets": direction.inlets,
            "plain": direction.plain,
            "district": location.district,
            "onset": self.onset,
            "raised": self.raised,
            "review_at": self.review_at,
            "shapes": [shape.save() for shape in self.shapes],
            "end": self.end,
            "inherited": self.inherited,
            "probe": self.probe,
            "breach": self.breach,
            "shared": self.shared,
            "peak": self.peak,
            "learnable": self.learnable,
            "finding": self.finding and self.finding.save(),
            "told": self.told and self.told.save(),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any], column_of: Mapping[str, int]) -> Self | None:
        """None if the meter that it is measured at has gone. One with a place needs no particular meter."""
        kept = [at for at, tag in enumerate(saved["meters"]) if tag in column_of]
        if not kept or (kept[0] and not saved["place"]):
            return None
        elements, nodes, pipes = map(tuple, saved["location"])
        direction = Direction(
            Origin(saved["origin"]),
            tuple(column_of[saved["meters"][at]] for at in kept),
            *(saved["source"], saved["place"], saved["share"], tuple(saved["rivals"])),
            Location(elements, Area(nodes, pipes), saved["district"]),
            tuple(saved["signature"][at] for at in kept) if saved["signature"] else (),
            sum(at < saved.get("inlets", 1) for at in kept) or 1,
            saved.get("plain", True),
        )
        shapes = [Shape.restore(shape, [0] if saved["place"] else kept) for shape in saved["shapes"]]
        finding, told = (saved[name] and Finding.restore(saved[name]) for name in ("finding", "told"))
        plain = ("name", "onset", "raised", "review_at", "end", "inherited", "probe", "breach", "peak")
        return cls(
            state=State(saved["state"]),
            direction=direction,
            shapes=shapes,
            shared=saved.get("shared", False),
            learnable=saved["learnable"],
            finding=finding,
            told=told,
            **{name: saved[name] for name in plain},
        )
