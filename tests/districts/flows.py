"""Made flows, and a book that is given them."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from monitor.districts.book import Book
from monitor.domain.districts import Figure
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, HOUR
from monitor.engine.local_time import to_local
from tests.feeding import START, stored

PATTERN = (
    np.array([4, 3, 2, 2, 2, 4, 10, 18, 19, 15, 13, 12, 13, 12, 10, 9, 10, 12, 15, 16, 14, 11, 8, 6]) / 10
)
NIGHT = 2.0  # L/s of a district whose customers use 10
SETTINGS = Settings(HOUR, 14 * DAY)


def flow(tag, into="", out_of="", **more):
    return Meter(tag, Quantity.FLOW, "L/s", 1e-3, source="s", into=into, out_of=out_of, **more)


def level(tag, into, area=None):
    return Meter(tag, Quantity.LEVEL, "m", source="s", into=into, tank_area=area)


def gauge(tag, into):
    return Meter(tag, Quantity.PRESSURE, "m", PASCALS_PER_METRE, source="s", into=into)


def use(days, seed=0, noise=0.02):
    """Hourly, 10 L/s on average."""
    rng = np.random.default_rng(seed)
    factor = np.repeat(rng.normal(1, noise, days), 24) * rng.normal(1, noise, 24 * days)
    return 10 * np.tile(PATTERN, days) * factor


def between(first, last, days):
    """Hourly, 1 from the first day until just before the last."""
    return np.repeat((first <= np.arange(days)) & (np.arange(days) < last), 24).astype(float)


class Kept:
    def __init__(self, meters, saved=None, layout=None, absent=(), **settings):
        self.meters, self.settings = meters, replace(SETTINGS, **settings)
        self.book = Book(meters, self.settings, stored(saved or {}), layout, absent)

    def add(self, *columns, start=START, estimates=None):
        """In each meter's own unit."""
        to_si = np.array([meter.to_si for meter in self.meters])
        read = np.column_stack(columns) * to_si
        time = start + self.settings.step * np.arange(len(read))
        estimate = read * np.nan if estimates is None else np.column_stack(estimates) * to_si
        local = to_local(time, ZoneInfo(self.settings.timezone))
        self.book.add(time, local, read, estimate, np.zeros(len(to_si), bool))
        return self

    def __getitem__(self, key):
        """By figure, and by district if not the first; flows in L/s."""
        figure, at = key if isinstance(key, tuple) else (key, 0)
        figures = self.book.accounts.days.figures[:, Figure[figure.upper()], at].astype(float)
        return figures if figure == "filled" else 1000 * figures

    @property
    def problems(self):
        return {district.name: district.problem for district in self.book.accounts.districts}
