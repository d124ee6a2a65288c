"""The latest week of each district, in the order in which to survey them. Flows are in L/s."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import isnan

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.averages import mean, ratio
from monitor.domain.districts import Accounts, District, Figure
from monitor.domain.findings import Event, Kind
from monitor.publish.districts.balance import SECONDS
from monitor.publish.state import LITRES

WEEKS = 53  # of the trend
_EARLIER = 4  # weeks, for the change


@dataclass(frozen=True, slots=True)
class Standing:
    """Leakage, its bounds and its rise are those of the week's last day that has them."""

    district: District
    rank: int | None  # None if its leakage is unknown
    inflow: float  # the week's mean
    night_flow: float
    leakage: float
    lower: float
    upper: float
    rise: float
    change: float  # of the week's mean leakage, in four weeks
    lost_m3: float  # in the week, at the rate of its known days
    per_km: float  # m³ a day
    per_property: float  # L a day
    days: int  # whose leakage is known
    filled: float
    trend: Floats  # each week's mean leakage, oldest first


@dataclass(frozen=True, slots=True)
class Week:
    last: int | None  # its last day; None until one has closed
    standings: tuple[Standing, ...]
    by_length: bool  # they are ranked for each km of main


@lru_cache(1)  # the page asks every few seconds, and the accounts change once a day
def latest_week(accounts: Accounts) -> Week:
    """They are ranked by the leakage that is sure, which is its lower bound, and then by its rise."""
    days, districts = accounts.days, accounts.districts
    last = int(days.day[-1]) if len(days.day) else None
    age = (last or 0) - days.day
    week, year = np.full((7, *days.figures.shape[1:]), np.nan), np.full((7 * WEEKS, len(districts)), np.nan)
    week[-1 - age[age < 7]] = days.figures[age < 7]
    year[-1 - age[age < len(year)]] = days.figures[age < len(year), Figure.LEAKAGE]
    trend, means = LITRES * mean(year.reshape(WEEKS, 7, len(districts)), 1), mean(week, 0)
    known = np.isfinite(week[:, Figure.LEAKAGE])
    latest = LITRES * week[6 - known[::-1].argmax(0), :, np.arange(len(districts))].T
    leakage, lower, upper, rise = latest[[Figure.LEAKAGE, Figure.LOWER, Figure.UPPER, Figure.RISE]]
    km = np.array([district.particulars.mains_km for district in districts])
    properties = np.array([district.particulars.properties for district in districts])
    # A tank's own district needs no length. Without one, it follows those that have.
    counted = known.any(0) & ((km > 0) | np.array([district.served for district in districts], bool))
    by_length = bool(counted.any() and (km > 0)[counted].all())
    keys = [-each for each in (leakage, rise, lower)]
    order = np.lexsort([*keys, *(ratio(each, km) for each in keys if by_length), np.isnan(leakage)])
    columns = {
        "inflow": LITRES * means[Figure.INFLOW],
        "night_flow": LITRES * means[Figure.NIGHT_FLOW],
        "leakage": leakage,
        "lower": lower,
        "upper": upper,
        "rise": rise,
        "change": trend[-1] - trend[-1 - _EARLIER],
        "lost_m3": 7 * SECONDS * means[Figure.LEAKAGE],
        "per_km": ratio(leakage * SECONDS / LITRES, km),
        "per_property": ratio(leakage * SECONDS, properties),
        "filled": means[Figure.FILLED],
    }
    standings = (
        Standing(
            districts[at],
            None if isnan(leakage[at]) else rank,
            days=int(known[:, at].sum()),
            trend=trend[:, at],
            **{name: float(values[at]) for name, values in columns.items()},
        )
        for rank, at in enumerate(order.tolist(), 1)
    )
    return Week(last, tuple(standings), by_length)


def open_leaks(accounts: Accounts, events: Iterable[Event]) -> dict[str, list[Event]]:
    """By district: that of a leak's place if the model gives one, and otherwise that of its inlet."""
    placed = {part: each.name for each in accounts.districts for part in (*each.parts, each.name)}
    fed = {tag: each.name for each in accounts.districts for tag in each.inlets}
    leaks: dict[str, list[Event]] = {}
    for event in events:
        names: set[str | None] = set()
        for part in event.parts if event.cleared is None else ():
            if part.kind is Kind.LEAK:
                inlet = fed.get(part.meters[0]) if part.meters and not part.area.nodes else None
                names.add(inlet or placed.get(part.district))
        for name in filter(None, names):
            leaks.setdefault(name, []).append(event)
    return leaks
