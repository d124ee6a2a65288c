"""What the engine gives back. Values are in SI, a column a meter, and NaN where unknown."""

from collections.abc import Mapping
from dataclasses import dataclass

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Event


@dataclass(frozen=True, slots=True)
class Rows:
    """Closed rows of the measurement matrix, oldest first. A totaliser's column is a flow."""

    time: Ints
    values: Floats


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


@dataclass(frozen=True, slots=True)
class GroupView:
    """The baseline of meters that are analysed together."""

    name: str
    tags: tuple[str, ...]
    eigenvalues: Floats  # the smallest few, ascending
    weights: Floats  # each tag's share of the weakest direction; they sum to 1
    score: float  # of the latest row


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
