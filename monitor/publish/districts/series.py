"""The districts' latest day as Prometheus series."""

from collections.abc import Iterator
from datetime import datetime, time
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from prometheus_client.core import Metric

from monitor.domain.districts import Accounts, Figure, to_date
from monitor.publish.districts.balance import SECONDS
from monitor.publish.districts.week import latest_week
from monitor.publish.series import expose, gauge, single

_FLOWS = (
    ("inflow", Figure.INFLOW, "A district's balance: the latest day's mean."),
    ("night_flow", Figure.NIGHT_FLOW, "Its least over two hours of the night."),
    ("leakage_estimate", Figure.LEAKAGE, "A district's leakage: the latest day's mean."),
    ("leakage_lower", Figure.LOWER, "The lower bound of a district's leakage."),
    ("leakage_upper", Figure.UPPER, "The upper bound of a district's leakage."),
    ("leakage_rise", Figure.RISE, "A district's leakage above the best level that it has held."),
)


@lru_cache(1)  # they change once a day
def render_districts(accounts: Accounts | None, zone: str) -> bytes:
    return (
        expose(_families(accounts, zone))
        if accounts and accounts.districts and len(accounts.days.day)
        else b""
    )


def _families(accounts: Accounts, zone: str) -> Iterator[Metric]:
    days, labels = accounts.days, [(district.name,) for district in accounts.districts]
    figures = days.figures[-1].astype(float)
    columns = [(f"{name}_cubic_meters_per_second", figures[at], meaning) for name, at, meaning in _FLOWS]
    columns += [
        ("lost_cubic_meters", SECONDS * figures[Figure.LEAKAGE], "The water lost on the latest day."),
        ("filled_ratio", figures[Figure.FILLED], "The share of the latest day's balance that was estimated."),
        ("known", 1.0 * np.isfinite(figures[Figure.LEAKAGE]), "0 if the latest day's leakage is unknown."),
    ]
    for name, values, meaning in columns:
        yield gauge(f"district_{name}", meaning, ["district"], zip(labels, values.tolist(), strict=True))
    ranks = (((each.district.name,), each.rank) for each in latest_week(accounts).standings)
    yield gauge("district_rank", "The order in which to survey the districts.", ["district"], ranks)
    end = datetime.combine(to_date(days.day[-1] + 1), time(), ZoneInfo(zone))
    yield single("districts_timestamp_seconds", "The end of the day that these are of.", end.timestamp())
