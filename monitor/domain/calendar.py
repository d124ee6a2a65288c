"""Public holidays."""

from collections.abc import Container
from datetime import date
from functools import cached_property

from holidays import country_holidays

from monitor.domain.districts import to_date


class Calendar:
    def __init__(self, place: str) -> None:
        """`place` is a country's code, such as IT, or a region's, such as GB-SCT. Empty has no holidays."""
        self._country, _, self._region = place.partition("-")

    def is_holiday(self, day: int) -> bool:
        return to_date(day) in self._holidays

    @cached_property
    def _holidays(self) -> Container[date]:
        return country_holidays(self._country, self._region or None) if self._country else ()
