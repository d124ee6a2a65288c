"""What the engine gives back. Values are in SI, a column a meter, and NaN where unknown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from monitor.domain.actions import Outcome, Statement, Window
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.corrections import Correction
from monitor.domain.districts import Accounts, Days
from monitor.domain.findings import Event
from monitor.domain.meters import Meter
from monitor.domain.state import Estimate, Layout


@dataclass(frozen=True, slots=True)
class Rows:
    """Closed rows of the measurement matrix, oldest first. A totaliser's column is a flow."""

    time: Ints
    values: Floats

    @classmethod
    def join(cls, parts: Sequence[Self], meters: int) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.time for part in parts)]),
            np.concatenate([np.empty((0, meters)), *(part.values for part in parts)]),
        )


@dataclass(frozen=True, slots=True)
class Results:
    """What one step of the engine found. It may hold no rows."""

    rows: Rows
    estimate: Floats  # of each meter from the others, with 95% bounds
    lower: Floats
    upper: Floats
    score: Floats  # one a row; 1 is the threshold; NaN while learning
    alarm: Bools  # one a row; an event other than no_data is open
    changes: tuple[Event, ...]  # each event as it stood after each change, in order
    outcomes: tuple[Outcome, ...] = ()  # one an action
    days: Days | None = None  # the districts' figures, if it completed any day


@dataclass(frozen=True, slots=True)
class GroupView:
    """The baseline of meters that are analysed together."""

    name: str
    tags: tuple[str, ...]
    eigenvalues: Floats  # the smallest few, ascending
    weights: Floats  # each tag's share of the weakest direction; they sum to 1
    score: float  # of the latest row


@dataclass(frozen=True, slots=True)
class NetworkView:
    layout: Layout
    estimate: Estimate | None  # only while it is current
    withdrawn: str  # otherwise, the reason
    corrections: tuple[Correction, ...] = ()  # as of the latest estimate
    stated: tuple[Statement, ...] = ()  # in force, or to come


@dataclass(frozen=True, slots=True)
class Labels:
    """How each meter is shown. Far cheaper to send with every snapshot than the meters themselves."""

    tags: tuple[str, ...]
    units: tuple[str, ...]
    per_si: Floats

    @classmethod
    def of(cls, meters: Sequence[Meter]) -> Self:
        tags, units = tuple(meter.tag for meter in meters), tuple(meter.shown_unit for meter in meters)
        return cls(tags, units, np.array([meter.shown_per_si for meter in meters]))


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The site as of the latest row."""

    time: int | None  # None before the first row
    rows: int  # analysed since the start
    learned: float  # the share of learning done, from 0 to 1
    measured: Floats  # each meter's latest usable value, until it goes stale
    estimate: Floats
    lower: Floats
    upper: Floats
    groups: tuple[GroupView, ...]  # empty while learning
    events: tuple[Event, ...]  # the open ones
    rejected: Mapping[tuple[str, str], int]  # readings refused since the start, by source and reason
    restamped: Mapping[str, int] = field(default_factory=dict)  # readings dated by their arrival, by source
    late: tuple[str, ...] = ()  # the meters that are analysed apart, as they always miss the live rows
    labels: Labels = field(default_factory=lambda: Labels.of([]))
    network: NetworkView | None = None
    maintenance: tuple[Window, ...] = ()  # under way, or to come
    now: int | None = None  # the analysis's time, which runs ahead of its rows
    accounts: Accounts | None = None

    def is_under_way(self, window: Window) -> bool:
        return self.now is not None and window.start <= self.now < window.end

    @property
    def judges_uploads(self) -> bool:
        """Late meters are judged on rows of their own, which have no score."""
        return bool(self.late) and self.learned >= 1
